"""Where what was heard and the transcript plainly agree. The exact search only has to look near there."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator

# Ten letters are about two words: few enough to be heard right in noise, and seldom alike by chance.
_RUN = 10
_MOST_PLACES = 32


def runs_of(letters: str) -> Iterator[str]:
    return (letters[first : first + _RUN] for first in range(len(letters) - _RUN + 1))


class Index:
    """Where each run of letters stands in a text."""

    def __init__(self, letters: str) -> None:
        self._places: dict[str, list[int]] = defaultdict(list)
        for place, run in enumerate(runs_of(letters)):
            self._places[run].append(place)

    def anchors(self, heard: str) -> list[tuple[int, int]]:
        """The longest chain of shared runs that goes forward in both, as places in `heard` and the text."""
        ends: list[int] = []  # for each length, the earliest place at which a chain can end
        last_links: list[int] = []
        links: list[tuple[int, int, int]] = []  # each names the link before it
        for own, run in enumerate(runs_of(heard)):
            places = self._places.get(run, [])
            for place in reversed(places) if len(places) <= _MOST_PLACES else ():
                length = bisect_left(ends, place)
                if ends[length : length + 1] != [place]:
                    links.append((own, place, last_links[length - 1] if length else -1))
                    ends[length : length + 1], last_links[length : length + 1] = [place], [len(links) - 1]
        chain, link = [], last_links[-1] if last_links else -1
        while link >= 0:
            own, place, link = links[link]
            chain.append((own, place))
        return chain[::-1]
