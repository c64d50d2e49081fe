"""Paid replies go to a file at once and to the database in batches, so that a killed run loses none."""

import json
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any, TextIO

from judge_pipeline.project import Project
from judge_pipeline.schema.judging import JUDGE_CALLS
from judge_pipeline.warehouse.store import Store


class Journal:
    def __init__(self, project: Project) -> None:
        self.path = project.state / "judge_calls.jsonl"
        self._file: TextIO | None = None

    def append(self, call: Mapping[str, Any]) -> None:
        self._file = self._file or self.path.open("a", encoding="ascii", buffering=1)
        self._file.write(json.dumps(call, default=str) + "\n")

    def close(self) -> None:
        file, self._file = self._file, None
        if file:
            file.close()

    def absorb(self, store: Store) -> None:
        self.close()
        if not self.path.exists():
            return
        calls = []
        for line in self.path.read_bytes().splitlines():
            # A kill or a full disk can cut the last line short.
            with suppress(ValueError):
                calls.append(json.loads(line))
        same_call = " AND ".join(f'new."{name}" IS NOT DISTINCT FROM old."{name}"' for name in JUDGE_CALLS.key)
        with store.transaction():
            store.execute("CREATE OR REPLACE TEMP TABLE journal AS FROM judge_calls LIMIT 0")
            store.append(replace(JUDGE_CALLS, name="journal"), calls)
            # A run killed just before the unlink has stored these already.
            store.execute(f"INSERT INTO judge_calls FROM journal new ANTI JOIN judge_calls old ON {same_call}")
            store.execute("DROP TABLE journal")
        self.path.unlink()
