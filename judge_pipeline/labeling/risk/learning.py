"""Fit logistic regressions on signals, and keep the best one if held-out labels show that it helps."""

import hashlib
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from sklearn.feature_extraction import DictVectorizer
from sklearn.feature_extraction.text import HashingVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import normalize
from threadpoolctl import threadpool_limits

from judge_pipeline.labeling.risk.signals import Signals, verdict_measure
from judge_pipeline.stats.estimate import Floats

FOLDS = 5
# A model must cut the squared error by this share, and by this many standard errors.
LEAST_GAIN, LEAST_SURENESS = 0.05, 1.5
# Scaling a feature up penalises it less. Measures are few and telling, while most words are noise.
MEASURE_SCALE = 2.0
# A word, a punctuation mark, or one character of a script that has no spaces.
TOKEN = r"[\u3040-\u9fff]|[^\W\u3040-\u9fff]+|[^\w\s]"
WORD_PAIRS = HashingVectorizer(token_pattern=TOKEN, ngram_range=(1, 2), binary=True, norm=None, alternate_sign=False)


class Recipe(NamedTuple):
    """`word_scale` is 0 to leave the text out. With `is_sparse`, the penalty leaves all but a few features out."""

    name: str
    word_scale: float
    is_sparse: bool = False


RECIPES = (
    Recipe("opinions and measures", 0),
    Recipe("those and the wording as a whole", 2),
    Recipe("those and a few telling words", 1, is_sparse=True),
)
BY_VERDICT = Recipe("the verdict and the model", 0)


class Features(NamedTuple):
    measures: sparse.csr_matrix
    # One matrix for each of a trace's texts. Empty where no model needs them.
    words: list[sparse.csr_matrix]

    def rows(self, indices: Sequence[int]) -> "Features":
        return Features(self.measures[indices], [each[indices] for each in self.words])

    def matrix(self, recipe: Recipe) -> sparse.csr_matrix:
        blocks = [self.measures * MEASURE_SCALE]
        if recipe.word_scale:
            # A telling word counts as much in a long answer as in a short one, while the wording as a whole does not.
            blocks += [(each if recipe.is_sparse else normalize(each)) * recipe.word_scale for each in self.words]
        matrix = sparse.csr_matrix(sparse.hstack(blocks))
        # The solver takes only 32-bit indices.
        return sparse.csr_matrix(
            (matrix.data, matrix.indices.astype("int32"), matrix.indptr.astype("int32")), matrix.shape
        )


class Encoder:
    """Turns signals into the features that the labelled traces have."""

    def __init__(self, labelled: Sequence[Signals]) -> None:
        self._measures = DictVectorizer().fit([each.measures for each in labelled])
        words = self._all_words(labelled)
        # A word that was seen once cannot be learnt from. The first column keeps the matrix from being empty.
        self._columns = [np.union1d(np.flatnonzero(each.getnnz(axis=0) > 1), [0]) for each in words]
        self.labelled = Features(self._encode_measures(labelled), self._known(words))

    def encode(self, signals: Sequence[Signals], with_words: bool) -> Features:
        return Features(self._encode_measures(signals), self._known(self._all_words(signals)) if with_words else [])

    def by_verdict(self, features: Features, criterion: str) -> Features:
        """Keep what the strata know without a risk model."""
        known = ("model: ", *(verdict_measure(criterion, verdict) for verdict in ("pass", "fail", "unscored")))
        columns = [index for index, name in enumerate(self._measures.feature_names_) if name.startswith(known)]
        return Features(features.measures[:, columns], [])

    def _encode_measures(self, signals: Sequence[Signals]) -> sparse.csr_matrix:
        return sparse.csr_matrix(self._measures.transform([each.measures for each in signals]))

    def _all_words(self, signals: Sequence[Signals]) -> list[sparse.csr_matrix]:
        by_text = zip(*(each.texts for each in signals), strict=True)
        return [sparse.csr_matrix(WORD_PAIRS.transform(texts)) for texts in by_text]

    def _known(self, words: Sequence[sparse.csr_matrix]) -> list[sparse.csr_matrix]:
        return [each[:, columns] for each, columns in zip(words, self._columns, strict=True)]


class RiskModel(NamedTuple):
    """The errors are mean squared errors on held-out labels: its own, and that by the verdict and the model alone."""

    recipe: Recipe
    regression: Any
    error: float
    error_by_verdict: float
    helps: bool

    @property
    def digest(self) -> str:
        weights = np.append(self.regression.coef_, self.regression.intercept_)
        return hashlib.sha256(weights.round(4).tobytes()).hexdigest()[:12]

    def risks(self, features: Features) -> Floats:
        return np.asarray(self.regression.predict_proba(features.matrix(self.recipe))[:, 1])


def learn(features: Features, by_verdict: Features, failed: Sequence[bool], requests: Sequence[str]) -> RiskModel:
    """Answers to one request are held out together, since next week brings other requests."""
    outcomes = np.array(failed)
    folds = _folds(outcomes, requests)
    # The solver makes thousands of small sums. Sharing each among threads can take ten times as long.
    with threadpool_limits(limits=1, user_api="blas"):
        without = _held_out_errors(BY_VERDICT, by_verdict, outcomes, folds)
        errors = {recipe: _held_out_errors(recipe, features, outcomes, folds) for recipe in RECIPES}
        best = min(errors, key=lambda recipe: errors[recipe].mean())
        regression = _regression(best).fit(features.matrix(best), outcomes)
    gains = without - errors[best]
    least = max(LEAST_GAIN * without.mean(), LEAST_SURENESS * gains.std() / len(gains) ** 0.5)
    return RiskModel(best, regression, float(errors[best].mean()), float(without.mean()), bool(gains.mean() > least))


def _folds(outcomes: Floats, requests: Sequence[str]) -> Floats:
    """Deal the requests to the folds in turn, those with most Fails first, so that each fold has its share."""
    _, request_of = np.unique(requests, return_inverse=True)
    order = np.argsort(-np.bincount(request_of, outcomes), kind="stable")
    return np.asarray(np.argsort(order)[request_of] % FOLDS)


def _regression(recipe: Recipe) -> Any:
    # The intercept is scaled up so that the penalty hardly touches it.
    return LogisticRegression(
        l1_ratio=float(recipe.is_sparse), solver="liblinear", intercept_scaling=10, random_state=0
    )


def _held_out_errors(recipe: Recipe, features: Features, outcomes: Floats, folds: Floats) -> Floats:
    matrix = features.matrix(recipe)
    risks = np.full(len(outcomes), outcomes.mean())
    for fold in np.unique(folds):
        is_held_out = folds == fold
        if len(set(outcomes[~is_held_out])) == 2:
            regression = _regression(recipe).fit(matrix[~is_held_out], outcomes[~is_held_out])
            risks[is_held_out] = regression.predict_proba(matrix[is_held_out])[:, 1]
    return np.asarray((risks - outcomes) ** 2)
