"""Match two edits of one text, token by token."""

from collections import Counter
from collections.abc import Sequence
from itertools import accumulate, pairwise

from rapidfuzz.distance import Indel


def match_sentences(sentences: Sequence[Sequence[str]], reference: Sequence[str]) -> list[list[int | None]]:
    """For each token of each sentence, the index of its counterpart in the reference, or None.

    A longest common subsequence may give a sentence's first or last tokens to an inserted passage beside it.
    So it only proposes where things lie: whole sentences are matched first, then what is left of its runs.
    """
    codes: dict[str, int] = {}
    ours = [codes.setdefault(token, len(codes)) for sentence in sentences for token in sentence]
    theirs = [codes.setdefault(token, len(codes)) for token in reference]
    bounds = list(pairwise(accumulate(map(len, sentences), initial=0)))
    proposed = _shifts(ours, theirs)

    matched: list[int | None] = [None] * len(ours)
    taken: set[int | None] = set()

    def place(start: int, end: int, first: int) -> bool:
        places = range(first, first + end - start)
        if first < 0 or ours[start:end] != theirs[first : places.stop] or not taken.isdisjoint(places):
            return False
        taken.difference_update(matched[start:end])
        taken.update(places)
        matched[start:end] = places
        return True

    for start, end in sorted(bounds, key=lambda bound: bound[0] - bound[1]):
        for shift, _ in Counter(shift for shift in proposed[start:end] if shift is not None).most_common():
            if place(start, end, start + shift):
                break
    # Where the reference has a passage twice, the copy that follows the sentence before is the spoken one.
    for start, end in bounds:
        if 0 < start < end and matched[start] is not None and (previous := matched[start - 1]) is not None:
            place(start, end, previous + 1)
    for index, offered in enumerate(proposed):
        if offered is not None and matched[index] is None and index + offered not in taken:
            matched[index] = index + offered
    return [matched[start:end] for start, end in bounds]


def _shifts(ours: list[int], theirs: list[int]) -> list[int | None]:
    """For each of our tokens, how far ahead it is in theirs.

    Runs are taken longest first and grow over their neighbours while tokens agree, so it does not matter
    which of several equally long subsequences the library returns.
    """
    shifts: list[int | None] = [None] * len(ours)
    taken = [False] * len(theirs)

    def take(index: int, shift: int) -> bool:
        other = index + shift
        if not (0 <= index < len(ours) and 0 <= other < len(theirs)):
            return False
        if shifts[index] is not None or taken[other] or ours[index] != theirs[other]:
            return False
        shifts[index], taken[other] = shift, True
        return True

    for run in sorted(Indel.opcodes(ours, theirs).as_matching_blocks(), key=lambda run: -run.size):
        shift = run.b - run.a
        if kept := [index for index in range(run.a, run.a + run.size) if take(index, shift)]:
            for index, step in ((kept[0], -1), (kept[-1], 1)):
                while take(index := index + step, shift):
                    pass
    return shifts
