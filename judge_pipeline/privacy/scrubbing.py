"""Bring everything that a project keeps in line with its erased traces and its patterns.

Every step can be repeated, and the progress is noted last. So whatever is killed is finished by the next run.
"""

import json
import shutil
import time
from contextlib import closing
from datetime import date
from pathlib import Path

import duckdb

from judge_pipeline.files import write_whole
from judge_pipeline.ingest.files import clear_scratch, scratch_folder
from judge_pipeline.judging.llm.journal import Journal
from judge_pipeline.pages.alignment import write_pack
from judge_pipeline.pages.report import clean_reports
from judge_pipeline.privacy.cleaner import Cleaner
from judge_pipeline.privacy.dagster_history import scrub_dagster_history
from judge_pipeline.privacy.label_files import scrub_label_files
from judge_pipeline.privacy.progress import Progress
from judge_pipeline.privacy.tables import scrub_tables
from judge_pipeline.project import Project
from judge_pipeline.schema import TABLES
from judge_pipeline.schema.table import identifier
from judge_pipeline.traces.connections.copies import drop_copies
from judge_pipeline.warehouse.memory import lift_memory_limit
from judge_pipeline.warehouse.problems import Problem, report_problems
from judge_pipeline.warehouse.publish import SNAPSHOT_OPTIONS, read_warehouse, swap_in_snapshot
from judge_pipeline.warehouse.rewriting import copy_database
from judge_pipeline.warehouse.store import CONNECTION_CONFIG, Store, connect

STAGE = "privacy"


def scrub(store: Store, project: Project) -> list[str]:
    """Do what is left to do, and return the files that could not be cleaned."""
    done, started_at = Progress.read(project), time.time()
    now = Progress.of(project, store.value("SELECT count(*) FROM erased_traces"), started_at)
    new_patterns = project.settings.traces.redact if done.patterns != now.patterns else []
    if new_patterns or done.n_erased != now.n_erased:
        history_since = 0 if new_patterns else done.history_cleaned_at
        unreached = _scrub_everything(store, project, Cleaner.load(store, new_patterns), history_since)
        done.history_cleaned_at = started_at
        # Label files that came since the last time have yet to meet the patterns that are not new.
        if project.settings.traces.redact and not new_patterns:
            started_at = done.started_at
    elif now.n_erased or project.settings.traces.redact:
        # Someone who had a sheet open may have saved its text again.
        cleaner = Cleaner.load(store, project.settings.traces.redact)
        unreached = scrub_label_files(store, project, cleaner, done.started_at)
    else:
        unreached = []
    report_problems(store, STAGE, map(_unreached_problem, unreached))
    # Files that were not reached are tried again each time.
    now.started_at = 0 if unreached else started_at
    now.history_cleaned_at = done.history_cleaned_at
    now.write(project)
    return unreached


def _unreached_problem(file: str) -> Problem:
    return Problem(f"{file} could not be read, and may hold text that is erased or redacted. Clean or remove it.")


def _scrub_everything(store: Store, project: Project, cleaner: Cleaner, history_since: float) -> list[str]:
    """Our own database comes last, since it says what the others may quote."""
    with closing(Journal(project)) as journal:
        journal.absorb(store)
    clear_scratch(project)
    drop_copies(project, unfinished_too=True)
    unreached = scrub_label_files(store, project, cleaner)
    scrub_dagster_history(project, cleaner, history_since)
    if project.warehouse.exists():
        swap_in_snapshot(project, lambda target: _copy_snapshot(project, cleaner, target), n_kept=1)
        _write_pages_again(project, cleaner)
    else:
        shutil.rmtree(project.state / "snapshots", ignore_errors=True)
    # The database has its limit again once it is written anew.
    lift_memory_limit(store.connection)
    scrub_tables(store, cleaner)
    if cleaner.patterns:
        # Lengths and what-if picks follow the redacted text.
        store.execute("DELETE FROM built_weeks")
    _write_database_anew(store, project)
    return unreached


def _copy_snapshot(project: Project, cleaner: Cleaner, target: Path) -> None:
    """The numbers stay as they were published, even where our own database is ahead of them."""
    with scratch_folder(project) as scratch:
        copy = shutil.copyfile(project.warehouse, scratch / "published.duckdb")
        with duckdb.connect(copy, config=CONNECTION_CONFIG) as connection:
            snapshot = Store(connection)
            # An analyst may have copied text into a table of their own.
            for name in set(snapshot.column("SELECT table_name FROM duckdb_tables")) - {table.name for table in TABLES}:
                snapshot.execute(f"DROP TABLE IF EXISTS {identifier(name)}")
            scrub_tables(snapshot, cleaner)
            copy_database(snapshot, target, SNAPSHOT_OPTIONS)


def _write_pages_again(project: Project, cleaner: Cleaner) -> None:
    with read_warehouse(project) as warehouse:
        for pack in project.reports.glob("alignment/????-??-??-*.html"):
            week, criterion = date.fromisoformat(pack.stem[:10]), pack.stem[11:]
            pack.unlink()
            if criterion in project.settings.criteria:
                write_pack(warehouse, project, criterion, week, early=False)
        clean_reports(warehouse, project, every_page=bool(cleaner.patterns))
    alerts = project.state / "alerts.json"
    if alerts.exists():
        write_whole(alerts, json.dumps([cleaner.message(each) for each in json.loads(alerts.read_bytes())]).encode())


def _write_database_anew(store: Store, project: Project) -> None:
    fresh = project.state / "fresh.duckdb"
    copy_database(store, fresh)
    store.connection.close()
    fresh.replace(project.database)
    # What DuckDB spilt to disk is left there by a killed run.
    shutil.rmtree(f"{project.database}.tmp", ignore_errors=True)
    store.connection = connect(project)
