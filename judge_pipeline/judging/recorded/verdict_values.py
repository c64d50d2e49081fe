"""What a recorded verdict may be, for each kind of criterion."""

from typing import NamedTuple

PASS_WORDS = ("pass", "passed", "p", "yes", "y", "true", "1", "1.0", "1.00", "1,0")
FAIL_WORDS = ("fail", "failed", "f", "no", "n", "false", "0", "0.0", "0.00", "0,0")


class VerdictRule(NamedTuple):
    # SQL that turns `written`, a trimmed and lower-cased cell, into the stored verdict or NULL.
    verdict: str
    expected: str


RULES = {
    "pass_fail": VerdictRule(
        f"CASE WHEN written IN {PASS_WORDS} THEN 'pass' WHEN written IN {FAIL_WORDS} THEN 'fail' END",
        "is not pass or fail, and a score is never rounded to one. Write pass or fail",
    ),
    # The scale is the judge's business: a score off it is unscored, and does not spoil its file.
    "score": VerdictRule("written", ""),
    "pairwise": VerdictRule(
        "CASE WHEN written IN ('a', 'b', 'tie') THEN written END", "is not a, b or tie. Write one of those"
    ),
}
DEFAULT_KIND = "pass_fail"
