import gzip
import json
from xml.etree import ElementTree

import pytest

from judge_pipeline.ingest.errors import UnreadableFileError
from judge_pipeline.labeling.returns.records import read_records
from testbed.projects import (
    SHARED,
    WEEK,
    honest,
    needs_shared,
    problems,
    query,
    rate,
    run_refresh,
    write_csv,
)


def labels(project):
    return [
        tuple(row.values())
        for row in query(project, "SELECT trace_id, annotator, label, note, drawn FROM human_labels ORDER BY ALL")
    ]


def test_a_round_trip_through_label_studio(issued, cli):
    assert cli(issued, "export", "label-studio").code == 0
    folder = issued.sheets / str(WEEK) / "label-studio"
    for user, name in enumerate(("ana", "ben")):
        tasks, config = json.loads((folder / f"{name}.json").read_text()), ElementTree.parse(folder / f"{name}.xml")
        assert {text.get("value") for text in config.iter("Text")} == {f"${key}" for key in tasks[0]["data"]} - {
            "$item_id"
        }
        for number, task in enumerate(tasks):
            choice = {
                "from_name": config.find("Choices").get("name"),
                "type": "choices",
                "value": {"choices": [honest(task["data"])]},
            }
            note = {"from_name": "note", "type": "textarea", "value": {"text": ["seen"]}}
            task |= {
                "id": 900 + number,
                "annotations": [{"completed_by": user, "was_cancelled": False, "result": [choice, note]}],
            }
        tasks[-1]["annotations"] = [{"completed_by": user, "was_cancelled": True, "result": []}]
        (issued.labels / f"project-{user}.json").write_text(json.dumps(tasks))
    run_refresh(issued)
    assert query(issued, "SELECT count(*) AS n, min(note) AS note FROM human_labels") == [{"n": 98, "note": "seen"}]
    assert rate(issued)["basis"] == "audited"


def test_langfuse_scores_count_only_when_a_person_gave_them(issued):
    score = {"traceId": f"{WEEK}-1", "name": "correct", "source": "ANNOTATION", "authorUserId": "u1"}
    page = [score | {"value": 1, "stringValue": "Fail", "comment": "off"}, score | {"value": 0.9, "source": "EVAL"}]
    (issued.labels / "api.json").write_text(json.dumps({"data": page, "meta": {"page": 1}}))
    blob = {"trace_id": f"{WEEK}-2", "name": "correct", "source": "ANNOTATION", "value": 0, "string_value": ""}
    (issued.labels / "blob.jsonl.gz").write_bytes(gzip.compress(json.dumps(blob).encode()))
    write_csv(issued.labels / "ui.csv", [score | {"traceId": f"{WEEK}-3", "value": "0.9"}])
    run_refresh(issued)
    assert "ui.csv, row 2: '0.9' is not a label" in problems(issued)

    (issued.labels / "random").mkdir()
    (issued.labels / "api.json").rename(issued.labels / "random" / "api.json")
    run_refresh(issued)
    assert labels(issued) == [
        (f"{WEEK}-1", "u1", "fail", "off", "random"),
        (f"{WEEK}-2", "langfuse", "fail", None, "hand_picked"),
    ]


def test_only_submitted_argilla_responses_count(issued):
    responses = {
        "": ["pass", "fail", "fail"],
        ".users": ["u1", "u2", "u3"],
        ".status": ["submitted", "draft", "discarded"],
    }
    flat = {"id": f"{WEEK}-1", "status": "pending"} | {
        f"correct.responses{part}": values for part, values in responses.items()
    }
    (issued.labels / "flat.json").write_text(json.dumps([flat, {"id": f"{WEEK}-2"}]))
    (issued.labels / "nested.json").write_text(json.dumps([{"id": "x", "fields": {}, "responses": {}}]))
    run_refresh(issued)
    assert labels(issued) == [(f"{WEEK}-1", "u1", "pass", None, "hand_picked")] and "flatten=True" in problems(issued)


@needs_shared
@pytest.mark.parametrize(("name", "cause"), [("choices", "sentiment = Positive"), ("int_user", "no pass/fail label")])
def test_the_public_label_studio_samples_are_refused_with_a_true_reason(name, cause):
    path = SHARED / "formats" / f"label_studio_{name}_export.json"
    with pytest.raises(UnreadableFileError, match=cause):
        read_records(path.read_bytes(), path.name, "utf-8")
