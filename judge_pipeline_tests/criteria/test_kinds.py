"""What must hold of every kind of criterion, a new one included."""

import duckdb
import pytest

from judge_pipeline.criteria import KINDS, sql
from judge_pipeline.criteria.kind import UnreadableAnswer

LEVELS = (("1", "2", "3"), tuple(map(str, range(11))), ("Good", "Fair", "Poor"))
GRADINGS = [kind(levels) for kind in KINDS.values() for levels in (LEVELS if kind.has_levels else [()])]
every_kind = pytest.mark.parametrize("kind", GRADINGS, ids=lambda kind: f"{kind.name} {kind.choices[-1]}")


def evaluated(expression, **parameters):
    return duckdb.execute(f"SELECT {expression}", parameters).fetchone()[0]


@every_kind
def test_the_labels_lie_evenly_from_0_to_1(kind):
    scores = [kind.score_of(label) for label in kind.labels]
    assert [kind.value_of(score) for score in scores] == pytest.approx(
        [n / (len(scores) - 1) for n in range(len(scores))]
    )
    assert [kind.label_of(score) for score in scores] == kind.labels
    assert kind.score_of("unsure") is None


@every_kind
def test_a_choice_means_the_same_from_a_person_a_model_and_a_file_in_python_and_sql(kind):
    for choice in kind.choices:
        score = kind.score_of(kind.read_label(f" {choice.upper()} "))
        grade = kind.read_reply(choice)
        assert kind.judges_score(*grade) == score
        assert kind.read_recorded(evaluated(sql.recorded_verdict(type(kind), "$cell"), cell=choice.lower())) == grade
        in_sql = sql.value_of(sql.judges_score("$verdict", "$score::DOUBLE"), *map(str, kind.scale))
        assert evaluated(in_sql, **grade._asdict()) == kind.value_of(score)


@every_kind
def test_any_other_answer_is_never_guessed_at(kind):
    assert (kind.read_label("maybe"), kind.read_label("?")) == (None, "unsure")
    assert kind.judges_score("unscored", None) is evaluated(sql.judges_score("'unscored'", "NULL")) is None
    for read in (kind.read_reply, kind.read_recorded):
        with pytest.raises(UnreadableAnswer):
            read("maybe")


@every_kind
def test_each_choice_has_a_key_of_its_own_on_the_labelling_page(kind):
    assert len({"u", *map(kind.key_of, kind.choices)}) == len(kind.choices) + 1
