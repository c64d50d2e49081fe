"""Watch the SQL of each step of a run, and refuse what its writer has not declared."""

from contextlib import contextmanager

from judge_pipeline.analysis.calibration import Calibrations
from judge_pipeline.defs.resources import JudgeProjects
from judge_pipeline.defs.step import Step
from judge_pipeline.schema import LOGS, TABLES
from judge_pipeline.warehouse.access import tables_behind, tables_read, tables_written
from judge_pipeline.warehouse.store import Store

QUERYING_METHODS = ("execute", "frame", "rows", "column")
STORED = {table.name for table in TABLES if not table.view}
BOOKKEEPING = {table.name for table in LOGS}


class UndeclaredAccess(AssertionError):
    pass


class AccessGuard:
    def __init__(self, monkeypatch):
        self._writer = None
        monkeypatch.setattr(JudgeProjects, "open", self._noting_the_writer(JudgeProjects.open))
        # What one step has loaded for all would hide that another reads it too.
        monkeypatch.setattr(Step, "calibrations", property(lambda step: Calibrations(step.store, step.settings)))
        for name in QUERYING_METHODS:
            monkeypatch.setattr(Store, name, self._checking(getattr(Store, name)))

    def _noting_the_writer(self, open_step):
        @contextmanager
        def open_and_note(projects, context, writer):
            with open_step(projects, context, writer) as step:
                self._writer = writer
                try:
                    yield step
                finally:
                    self._writer = None

        return open_and_note

    def _checking(self, method):
        def check_and_query(store, sql, /, **parameters):
            if self._writer:
                self._check(self._writer, sql)
            return method(store, sql, **parameters)

        return check_and_query

    def _check(self, writer, sql):
        writable = {table.name for table in writer.writes} | set(writer.amends) | BOOKKEEPING
        readable = behind([*writable, *writer.reads, *writer.reads_earlier])
        read = behind(tables_read(sql))
        for verb, undeclared in (("writes", tables_written(sql) - writable), ("reads", read - readable)):
            if undeclared:
                name = writer.writes[0].name if writer.writes else f"additions to {writer.amends[0]}"
                raise UndeclaredAccess(f"The writer of {name} {verb} {', '.join(sorted(undeclared))}: {sql}")


def behind(names):
    return {table for name in names for table in tables_behind(name)} & STORED
