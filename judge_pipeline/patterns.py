"""Search with the user's regular expressions, without the commonest cause of a slow one."""

import re
from collections.abc import Iterator
from functools import cache

# A pattern that starts with a run of one class of characters, such as [\w.+-]+ or \w+, after any flags.
LEADING_RUN = re.compile(r"(?P<flags>(?:\(\?[aimsu]+\))?)(?P<kind>\[\^?(?:[^\\\[\]]|\\.)+\]|\\[wdS])\+(?![?+])")


def spans(pattern: str, text: str) -> Iterator[tuple[int, int]]:
    """Where `re.finditer` finds matches that are not empty."""
    plain, from_start_of_run = _compiled(pattern)
    if from_start_of_run is None:
        yield from (match.span() for match in plain.finditer(text) if match[0])
        return
    position = 0
    # Straight after a match, the next may start in the middle of a run.
    while match := plain.match(text, position) or from_start_of_run.search(text, position):
        if match[0]:
            yield match.span()
        position = max(match.end(), match.start() + 1)
        if position > len(text):
            return


def is_found(pattern: str, text: str) -> bool:
    plain, from_start_of_run = _compiled(pattern)
    return (from_start_of_run or plain).search(text) is not None


@cache
def _compiled(pattern: str) -> tuple[re.Pattern[str], re.Pattern[str] | None]:
    """The pattern, and where it starts with a run, the same for the run's first character only.

    What fails from there fails from every later character of the run too. Trying them all takes quadratic time.
    """
    run = LEADING_RUN.match(pattern)
    if not run:
        return re.compile(pattern), None
    return re.compile(pattern), re.compile(f"{run['flags']}(?<!{run['kind']}){pattern.removeprefix(run['flags'])}")
