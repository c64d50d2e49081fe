"""Note which versions of its parts a composite criterion has in each week.

Its verdicts are worked out by the view `verdicts`, and its gold labels with all others. It is then calibrated like any
criterion. Multiplying the parts' corrected rates would assume that their failures are independent, and they rarely are.
"""

import json
from collections import defaultdict
from collections.abc import Sequence
from datetime import date

from judge_pipeline.config.settings import Settings
from judge_pipeline.hashing import digest
from judge_pipeline.schema.judging import COMPOSITE_VERSIONS, WEEK_VERSIONS
from judge_pipeline.warehouse.store import Row, Store, now
from judge_pipeline.warehouse.writers import Writer

WRITER = Writer(writes=(COMPOSITE_VERSIONS,), reads=("versions_in_force", "week_versions"))


def combine_criteria(store: Store, settings: Settings) -> None:
    """Give each composite a new version in the weeks where its parts, or their versions, have changed."""
    if not settings.composites:
        return
    weeks: dict[date, dict[str, Row]] = defaultdict(dict)
    for row in store.rows("FROM versions_in_force ORDER BY ALL"):
        week = row.pop("week")
        weeks[week][row["criterion"]] = row
    with store.transaction():
        for name, composite in settings.composites.items():
            part_names = sorted(set(composite.all_of))
            for week, in_force in weeks.items():
                if not all(part in in_force for part in part_names):
                    continue
                parts = [in_force[part] for part in part_names]
                if name not in in_force or in_force[name]["judge_version"] != digest(parts):
                    _take_version(store, week, name, parts)


def _take_version(store: Store, week: date, name: str, parts: Sequence[Row]) -> None:
    row = {
        "sequence": store.next_sequence(WEEK_VERSIONS),
        "week": week,
        "criterion": name,
        "rubric_version": digest([(part["criterion"], part["rubric_version"]) for part in parts]),
        "judge_version": digest(parts),
        "taken_at": now(),
        "parts": json.dumps(parts),
    }
    store.append(COMPOSITE_VERSIONS, [row])
