"""One of two answers is better, or they tie. A win for A scores 1, a tie ½, and a win for B 0."""

from judge_pipeline.criteria.kind import Kind

# A label as it reads when the two answers change places.
OTHER_WAY_ROUND = {"a": "b", "b": "a"}


class Pairwise(Kind):
    name = "pairwise"
    fixed_choices = ("A", "B", "tie")
    other_words = dict.fromkeys(("t", "same", "equal"), "tie")
    figure = "win_rate"
    judges_pairs = True
    least_rank_correlation = 0.7

    def _labels(self) -> list[str]:
        return ["b", "tie", "a"]
