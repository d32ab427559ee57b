"""Times in a table: seconds, with either decimal mark, or clock times."""

import re
from collections.abc import Iterable

from multimodal_uselecdeb.corpus.own.labels import NOTHING, CellError

# pandas writes a duration with "0 days" in front.
_CLOCK = re.compile(r"(?:0 days )?(?:(\d{1,3}):(?=[0-5]?\d:))?(\d{1,4}):([0-5]\d(?:[.,]\d+)?)", re.ASCII)
_UNIT = re.compile(r"\s*(?:s|secs?|seconds?)$", re.IGNORECASE)
_GAP = re.compile(r"(?<=\d)[\s'’](?=\d{3}(?!\d))")
_DECIMAL = {
    mark: re.compile(rf"\+?(?=.?\d)\d*(?:[{mark}]\d*)?(?:[eE][-+]?\d\d?)?", re.ASCII) for mark in ".,"
}
_GROUPED = {
    mark: re.compile(rf"[1-9]\d{{0,2}}(?:[{other}]\d{{3}})+(?:[{mark}]\d+)?", re.ASCII)
    for mark, other in (".,", ",.")
}


def decimal_mark(cells: Iterable[str]) -> str | None:
    """None if nothing tells whether `1,250` is over a thousand seconds or under two."""
    has_point = False
    for cell in cells:
        if ":" in cell:
            continue
        if "," in cell and not _GROUPED["."].fullmatch(_bare(cell)):
            return ","
        has_point = has_point or "." in cell
    return "." if has_point else None


def seconds_of(cell: str, mark: str | None) -> float | None:
    """To the millisecond, as the debates' own times are."""
    if _DECIMAL["."].fullmatch(cell) and mark != ",":
        return round(float(cell), 3)
    if cell.casefold() in NOTHING:
        return None
    if clock := _CLOCK.fullmatch(cell):
        hours, minutes, seconds = clock.groups("0")
        return round(int(hours) * 3600 + int(minutes) * 60 + float(seconds.replace(",", ".")), 3)
    text = _bare(cell)
    if mark is None and "," in text:
        raise CellError(
            f"the comma in the time {cell[:40]!r} may mark decimals or thousands. "
            "Write the times with a decimal point"
        )
    mark = mark or "."
    if _GROUPED[mark].fullmatch(text):
        text = text.replace("," if mark == "." else ".", "")
    if not _DECIMAL[mark].fullmatch(text):
        example = "83.5" if mark == "." else "83,5, with a comma as elsewhere in the table"
        raise CellError(f"{cell[:40]!r} is not a time. Write a clock time (1:23.5) or seconds ({example})")
    return round(float(text.replace(",", ".")), 3)


def _bare(cell: str) -> str:
    return _GAP.sub("", _UNIT.sub("", cell))
