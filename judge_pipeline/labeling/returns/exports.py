"""Turn other tools' exports into one label a row. Each is known by its documented fields."""

import json
from collections.abc import Iterator, Mapping, Sequence, Set
from typing import Any

from judge_pipeline.labeling.returns.unreadable import UnreadableFile

Fields = Mapping[str, Any]
Numbered = tuple[int, Fields]
# The key of what is wrong with a row. No folded column name has a space.
FAULT = "its fault"
# Fields of a task or record that say which trace it is, and how it counts.
PASSED_ON = ("item_id", "trace_id", "drawn", "role", "rubric_version")


def as_labels(objects: Sequence[Numbered], of_single_calls: bool) -> Sequence[Numbered]:
    """Objects have folded keys. Those of no known tool are returned as they are.

    `of_single_calls` says that each model call is judged as a trace of its own.
    """
    keys = {key for _, fields in objects for key in fields}
    try:
        if {"data", "annotations"} <= keys:
            return _checked(list(_label_studio(objects)), "no choice or rating that was submitted")
        if _is_langfuse(keys):
            lack = "no score on a whole trace whose source is ANNOTATION, which marks a person's"
            return _checked(list(_langfuse(objects, of_single_calls)), lack)
        if any(key.endswith(".responses") for key in keys):
            return _checked(list(_argilla(objects)), "no response that was submitted")
    except (AttributeError, KeyError, TypeError, ValueError):
        raise UnreadableFile("it looks like a tool's export, but its records are malformed. Export it again") from None
    if {"fields", "responses"} <= keys:
        raise UnreadableFile(
            "Argilla's nested export does not tell drafts from submitted responses. "
            "Save `dataset.records.to_list(flatten=True)` as JSON instead"
        )
    return objects


def _is_langfuse(keys: Set[str]) -> bool:
    return {"name", "source"} <= keys and bool(keys & {"traceid", "trace_id"}) and "label" not in keys


def _checked(labels: Sequence[Numbered], lack: str) -> Sequence[Numbered]:
    if not labels:
        raise UnreadableFile(f"it holds no pass/fail label: it has {lack}. Export it again once it has, or remove it")
    if not any(fields.get("item_id") or fields.get("trace_id") for _, fields in labels):
        answer = f"{labels[0][1].get('criterion')} = {labels[0][1].get('label')}"
        raise UnreadableFile(
            f"it holds no label for a trace: its answers, such as {answer}, have no item_id or trace_id"
        )
    return labels


def _label_studio(tasks: Sequence[Numbered]) -> Iterator[Numbered]:
    """Task ids change on import, so the item's id travels in `data`. A cancelled annotation is a skip."""
    for row, task in tasks:
        given = {key: task["data"][key] for key in PASSED_ON if key in task["data"]}
        annotations = [each for each in task["annotations"] or () if not each.get("was_cancelled")]
        if "item_id" in given and len({_completed_by(each) for each in annotations}) > 1:
            yield row, given | {FAULT: "several people labelled one person's item. Give each their own project"}
            continue
        for annotation in sorted(annotations, key=lambda each: each.get("updated_at") or ""):
            values = {result["from_name"]: result["value"] for result in annotation["result"] if "from_name" in result}
            common = {"annotator": _completed_by(annotation), "note": " ".join(values.get("note", {}).get("text", ()))}
            for name, value in values.items():
                if answer := ", ".join(value.get("choices", ())) or value.get("rating"):
                    yield row, given | common | {"criterion": name, "label": answer}


def _completed_by(annotation: Fields) -> str:
    user = annotation.get("completed_by")
    return str(user.get("email") or f"user {user['id']}") if isinstance(user, dict) else f"user {user}"


def _langfuse(scores: Sequence[Numbered], of_single_calls: bool) -> Iterator[Numbered]:
    """A categorical score's number is only its category's index, so the text comes first."""
    for row, score in sorted(scores, key=lambda each: str(each[1].get("timestamp") or "")):
        fields = {key.replace("_", ""): value for key, value in score.items()}
        if FAULT in score:
            yield row, score
            continue
        # A score on one step says nothing of the whole trace.
        step = fields.get("observationid")
        if str(fields["source"]).upper() == "ANNOTATION" and fields.get("traceid") and (of_single_calls or not step):
            label = {
                "trace_id": step or fields["traceid"],
                "criterion": fields["name"],
                "annotator": fields.get("authoruserid") or fields.get("authorusername") or "langfuse",
                "label": fields.get("stringvalue") or fields.get("value"),
                "note": fields.get("comment"),
                "drawn": fields.get("drawn"),
            }
            yield row, label


def _argilla(records: Sequence[Numbered]) -> Iterator[Numbered]:
    for row, record in records:
        given = {key: record[key] for key in PASSED_ON if record.get(key)}
        if not given.keys() & {"item_id", "trace_id"}:
            given |= {"item_id": record.get("id"), "trace_id": record.get("id")}
        answers = {
            (key.removesuffix(".responses"), user): value
            for key in record
            if key.endswith(".responses") and record[key]
            for value, user, status in zip(
                *(_listed(record[key + part]) for part in ("", ".users", ".status")), strict=True
            )
            if status == "submitted"
        }
        for (question, user), value in answers.items():
            if question != "note":
                yield (
                    row,
                    given
                    | {"criterion": question, "annotator": user, "label": value, "note": answers.get(("note", user))},
                )


def _listed(value: Any) -> Any:
    """CSV holds a list as text."""
    return json.loads(value) if isinstance(value, str) else value
