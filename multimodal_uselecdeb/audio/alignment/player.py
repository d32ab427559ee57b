"""A page that plays a recording sentence by sentence. It is one file, sound included, and loads nothing."""

import base64
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import jinja2

from multimodal_uselecdeb.errors import UselecdebError
from multimodal_uselecdeb.pages import policy_hash
from multimodal_uselecdeb.storage import write_atomically

_ASSETS = Path(__file__).with_name("player_assets")
_MARK = b'name="generator" content="uselecdeb player"'


class Kind(NamedTuple):
    name: str
    colour: str  # blue, green, violet, amber, red or grey


class Passage(NamedTuple):
    text: str
    speaker: str | None
    bounds: tuple[float, float] | None
    kind: Kind
    note: str = ""


def check_replaceable(page: Path) -> None:
    if page.exists():
        with page.open("rb") as file:
            if _MARK not in file.read(1000):
                raise UselecdebError(f"{page} is another page, and would be lost. Choose another name.")


def write_player(
    page: Path, title: str, about: str, passages: Sequence[Passage], recording: Path | None, seconds: float
) -> None:
    """The sound is encoded anew: browsers seek inexactly in many kinds of file, or cannot play them."""
    check_replaceable(page)
    sound = ""
    if recording:
        from multimodal_uselecdeb.audio.alignment.opus import as_opus  # a page of text needs no extra

        sound = base64.b64encode(as_opus(recording)).decode()
    template, style, script = (
        (_ASSETS / name).read_text("utf-8") for name in ("player.html.jinja", "player.css", "player.js")
    )
    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined)
    environment.filters |= {"fingerprint": policy_hash, "clock": clock}
    kinds = [passage.kind for passage in passages]
    html = environment.from_string(template).render(
        title=title,
        about=about,
        passages=passages,
        counts={kind: kinds.count(kind) for kind in sorted(set(kinds), key=kinds.count, reverse=True)},
        seconds=seconds,
        sound=sound,
        style=style,
        script=script,
    )
    write_atomically(page, html.encode(errors="replace"))


def clock(seconds: float) -> str:
    minutes, tenths = divmod(round(seconds * 10), 600)
    hours = f"{minutes // 60}:{minutes % 60:02}" if minutes >= 60 else minutes
    return f"{hours}:{tenths / 10:04.1f}"
