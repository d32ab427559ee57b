"""What the commands' options share."""

from multimodal_uselecdeb.errors import UselecdebError


def assignments(option: str, given: list[str] | None) -> dict[str, str]:
    values: dict[str, str] = {}
    for text in given or ():
        name, equals, value = map(str.strip, text.partition("="))
        if not equals:
            raise UselecdebError(f"{option} takes NAME=VALUE, not {text!r}.")
        if values.setdefault(name.replace("-", "_"), value) != value:
            raise UselecdebError(f"{option} gives {name} two values.")
    return values
