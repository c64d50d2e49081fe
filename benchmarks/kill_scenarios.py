"""The kinds of work that the kill benchmark interrupts. Each gives projects that are about to do it."""

import random
from collections.abc import Callable, Sequence
from copy import deepcopy
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from judge_pipeline.project import Project
from judge_pipeline.warehouse.backup import restore
from testbed.batch_server import BatchServer
from testbed.llm_server import verdict
from testbed.projects import (
    ROOT,
    WEEKS,
    criterion,
    fill_sheets,
    honest,
    make_project,
    read_sheet,
    run_week,
    write_csv,
    write_traces,
)
from testbed.simulations.batch_kills import Kill, batch_project, finish_batches
from testbed.simulations.kills import copy_of, ready_project, start_run

SECRET = "Qzx7Secret"
TEAM = {"annotators": ["ana", "ben", "cho"], "labels": {"per_model": 20, "shared_set": 5}}


@dataclass
class Scenario:
    project: Project
    # Where to kill: in a part of the code, given as the start of its files' paths, or at a request to the provider.
    aims: Sequence[str | Kill]
    # The item and the label of each answer that people have given.
    labels: set[tuple[str, str]]
    # A query that shows, in an undisturbed run's tables, that the work was there to do.
    proof: str
    # The first is killed. Then all are run.
    commands: Sequence[Sequence[str]] = (("run",),)
    # Kills come only before the command reaches this part.
    until: str | None = None
    # Text that must be in no file once the first command has ended.
    secret: str | None = None
    reset_provider: Callable[[], None] = lambda: None


def returned_labels(project: Project) -> set[tuple[str, str]]:
    rows = [row for sheet in project.labels.glob("*.csv") for row in read_sheet(sheet)]
    return {(row["item_id"], row["correct"].lower()) for row in rows if row["correct"]}


def judging(folder: Path, server: BatchServer) -> list[Scenario]:
    """A run that takes in sheets and calls a judge"""
    project = ready_project(folder / "ready", server)
    aims = ["judging/llm/client", "labeling/returns/", "judging/", "warehouse/publish", "labeling/sheets/", "defs/"]
    proof = f"SELECT count(*) = 200 FROM verdicts WHERE week = '{WEEKS[1]}'"
    return [Scenario(project, aims, returned_labels(project), proof)]


def second_looks(folder: Path, _: BatchServer) -> list[Scenario]:
    """A run that takes in second looks and draws more"""
    project, rng = make_project(folder / "ready", **TEAM), random.Random(0)

    def fallible(item: dict[str, str]) -> str:
        return rng.choice(["Pass", "Fail"]) if rng.random() < 0.3 else honest(item)

    for week in WEEKS[:2]:
        write_traces(project, week, n=60)
        run_week(project, week)
        fill_sheets(project, week, fallible)
    write_traces(project, WEEKS[2], n=60)
    aims = ["labeling/draw/second_looks", "labeling/returns/", "labeling/sheets/", "labeling/gold", "analysis/people/"]
    proof = "SELECT count(DISTINCT week) = 2 FROM second_looks WHERE annotator IS NOT NULL"
    return [Scenario(project, aims, returned_labels(project), proof)]


def batches(folder: Path, server: BatchServer) -> list[Scenario]:
    """The three runs of a week in batches"""
    project = batch_project(folder / "ready", server)
    # An earlier week's sheets are back, so that there are labels and results to lose.
    run_week(project)
    server.finish()
    run_week(project)
    fill_sheets(project)
    write_traces(project, WEEKS[1], n=60)
    sending = ["POST batches", "POST files"]
    collecting = ["GET files ID content", "DELETE files ID"]
    waits = "SELECT count(*) > 0 FROM problems WHERE contains(message, 'batch')"
    is_done = f"SELECT count(*) = 120 FROM verdicts WHERE week = '{WEEKS[1]}'"
    scenarios = []
    for stage, (requests, proof) in enumerate([(sending, waits), (collecting + sending, waits), (collecting, is_done)]):
        if stage:
            run_week(project, WEEKS[1])
            finish_batches(server, stage - 1)
        at_requests = [Kill(request=name, moment=moment) for moment in ("after", "before") for name in requests]
        # There are more of them than kills.
        random.Random(stage).shuffle(at_requests)
        aims = [aim for kill in at_requests for aim in (kill, "judging/batches/")]
        kept = deepcopy({name: getattr(server, name) for name in ("lines", "files", "batches")})
        reset = partial(_reset, server, kept)
        ready = copy_of(project, f"stage-{stage}")
        scenarios.append(Scenario(ready, aims, returned_labels(project), proof, reset_provider=reset))
    return scenarios


def _reset(server: BatchServer, kept: dict[str, object]) -> None:
    vars(server).update(deepcopy(kept))


def erasure(folder: Path, server: BatchServer) -> list[Scenario]:
    """`erase`"""
    # The text gets into the judge's replies, people's notes, the report and Dagster's history.
    server.respond = lambda call: verdict("Fail" if "wrong" in call.output else "Pass", call.output)
    criteria = {"correct": criterion(model="openai/judge", api_base=server.url)}
    project = make_project(folder / "ready", criteria=criteria, **TEAM)

    def customer(number: int) -> str:
        return SECRET if number % 3 == 0 else "someone else"

    def output(number: int) -> str:
        return f"a {'right' if number % 5 else 'wrong'} answer for {customer(number)}"

    write_traces(project, n=40, customer=customer, output=output)
    run_week(project)
    fill_sheets(project)
    for sheet in project.labels.glob("*.csv"):
        write_csv(sheet, [row | {"note": f"It is {row['output']}"} for row in read_sheet(sheet)])
    start_run(project).communicate()
    aims = [
        "privacy/scrubbing.py:_write_database_anew",
        "privacy/label_files",
        "privacy/scrubbing.py:_copy_snapshot",
        "privacy/erasing",
        "privacy/tables",
        "privacy/dagster_history",
        "privacy/scrubbing.py:_scrub_everything",
    ]
    commands = [("erase", "--where", f"customer = '{SECRET}'", "--yes"), ("run",)]
    proof = "SELECT count(*) = 27 FROM traces WHERE is_erased"
    return [Scenario(project, aims, returned_labels(project), proof, commands, secret=SECRET)]


def migration(folder: Path, _: BatchServer) -> list[Scenario]:
    """The first run of a project in format 1"""
    project = Project(folder / "ready")
    restore(ROOT / "judge_pipeline_tests/formats/1.tar.gz", project)
    labels = returned_labels(project)
    # Without their files, labels that the migration lost could not be read again.
    for sheet in project.labels.glob("*.csv"):
        sheet.unlink()
    # Until the first step, the store only opens, migrates and closes the database, which writes the migration out.
    aims = ["warehouse/migrations", "warehouse/migrations", "warehouse/store"]
    return [Scenario(project, aims, labels, "SELECT count(theta) > 0 FROM pass_rates", until="defs/assets/")]


KINDS = (judging, batches, erasure, second_looks, migration)
