"""kill -9 in the midst of each kind of work: python -m benchmarks.kills [--quick] [KILLS] [KIND ...]."""

import json
import math
import random
import shutil
import signal
import sys
import tempfile
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks.kill_scenarios import KINDS, Scenario
from benchmarks.timing import QUICK, print_header, print_row, time_command, time_python
from judge_pipeline.project import Project
from judge_pipeline_tests.privacy.searching import files_with
from testbed.batch_server import BatchServer
from testbed.projects import facts, published, query
from testbed.simulations.batch_kills import Kill, is_killed
from testbed.simulations.killable import Plan

KILLS = len(KINDS) if QUICK else 100
AT_ONCE = 2
MOST_ATTEMPTS = 10


class Ending(NamedTuple):
    """How a project stands once all of its commands have run."""

    tables: dict[str, Any]
    sheets: dict[str, bytes]
    labels: set[tuple[str, str]]
    files_with_secret: list[str]
    n_paid: int
    n_files_at_provider: int


class Outcome(NamedTuple):
    aim: str
    place: str
    # What was not as it should be, for each check that applies.
    faults: dict[str, list[Any]]
    paid_twice: int


class Trial:
    """One scenario, run first undisturbed and then once for each kill, always on a fresh copy."""

    def __init__(self, scenario: Scenario, server: BatchServer) -> None:
        self._scenario = scenario
        self._server = server
        self._project = Project(scenario.project.root.with_name("copy"))
        self._start_afresh()
        self._old = self._seen()
        assert not scenario.secret or files_with(self._project, scenario.secret)
        parts = [aim for aim in scenario.aims if isinstance(aim, str)]
        self._seconds = self._watch(dict.fromkeys(parts, math.inf))["seconds"]
        assert all(self._seconds.values()), f"The command spends no time in some of its parts: {self._seconds}"
        self._new = self._seen()
        self._calm = self._go_on()
        assert [*query(self._project, scenario.proof)[0].values()] == [True], scenario.proof
        assert scenario.labels

    def kill(self, aim: str | Kill, rng: random.Random) -> Outcome:
        place = self._kill_at_request(aim) if isinstance(aim, Kill) else self._kill_in(aim, rng)
        is_whole = self._seen() in (self._old, self._new)
        self._run(self._scenario.commands[0])
        ending, calm = self._go_on(), self._calm
        faults = {
            "seen": [] if is_whole else ["neither the old result nor the new"],
            "same": _differing(ending.tables, calm.tables) + _differing(ending.sheets, calm.sheets),
            "labels": sorted(self._scenario.labels - ending.labels),
        }
        if self._scenario.secret:
            faults["text"] = ending.files_with_secret
        if self._server.batches:
            faults["text"] = ["a file at the provider"] if ending.n_files_at_provider > calm.n_files_at_provider else []
        name = "A request to the provider" if isinstance(aim, Kill) else f"`{aim}`"
        return Outcome(name, place, faults, ending.n_paid - calm.n_paid)

    def _kill_at_request(self, kill: Kill) -> str:
        self._start_afresh()
        assert is_killed(self._project, self._server, kill), f"The run made no such request: {kill}"
        return f"{kill.moment} {kill.request}"

    def _kill_in(self, part: str, rng: random.Random) -> str:
        for _ in range(MOST_ATTEMPTS):
            self._start_afresh()
            report = self._watch({part: rng.random() * self._seconds[part]})
            if report["place"]:
                return report["place"]
            # It was quicker this time and ended before the kill, which proves nothing.
            self._seconds[part] = report["seconds"][part]
        raise AssertionError(f"No kill landed in {part}.")

    def _start_afresh(self) -> None:
        shutil.rmtree(self._project.root, ignore_errors=True)
        shutil.copytree(self._scenario.project.root, self._project.root, symlinks=True)
        self._server.calls.clear()
        self._scenario.reset_provider()

    def _watch(self, limits: dict[str, float]) -> dict[str, Any]:
        report = self._project.root.with_name("report.json")
        plan = json.dumps(Plan(limits, self._scenario.until))
        words = [*self._scenario.commands[0], "--project", self._project.root]
        time_python("-m", "testbed.simulations.killable", report, plan, *words, exit_codes=(0, -signal.SIGKILL))
        return json.loads(report.read_bytes())

    def _run(self, words: tuple[str, ...]) -> None:
        time_command(*words, "--project", self._project.root)

    def _seen(self) -> dict[str, Any] | None:
        return published(self._project) if self._project.warehouse.exists() else None

    def _go_on(self) -> Ending:
        """Follow the first command with the others, and let the provider answer all that it was sent."""
        project, server, secret = self._project, self._server, self._scenario.secret
        with_secret = files_with(project, secret) if secret else []
        for words in self._scenario.commands[1:]:
            self._run(words)
        n_files = len(server.files)
        server.finish()
        sheets = {project.name_of(path): path.read_bytes() for path in project.sheets.rglob("*") if path.is_file()}
        labels = {(row["item_id"], row["label"]) for row in facts(project, "FROM label_events")}
        return Ending(published(project), sheets, labels, with_secret, len(server.calls) + len(server.lines), n_files)


def _differing(one: dict[str, Any], other: dict[str, Any]) -> list[str]:
    return sorted(name for name in one | other if one.get(name) != other.get(name))


def kill_often(kind: Callable[[Path, BatchServer], list[Scenario]], n_kills: int) -> list[Outcome]:
    """The kills are dealt to the kind's scenarios in turn, and each one's to its aims."""
    rng, outcomes = random.Random(0), []
    with tempfile.TemporaryDirectory() as folder, BatchServer() as server:
        scenarios = kind(Path(folder), server)
        for first, scenario in enumerate(scenarios[:n_kills]):
            trial = Trial(scenario, server)
            n_own = len(range(first, n_kills, len(scenarios)))
            outcomes += [trial.kill(scenario.aims[number % len(scenario.aims)], rng) for number in range(n_own)]
    return outcomes


def print_results(by_work: dict[str, list[Outcome]]) -> None:
    checks = {
        "seen": "Analysts saw the old or the new result",
        "same": "Then an undisturbed run's tables and sheets",
        "labels": "No label lost",
        "text": "No erased text, or file at the provider, left",
    }
    print_header("Work", "Kills", *checks.values(), "Calls paid twice")
    for work, outcomes in by_work.items():
        n_sound = [
            sum(not each.faults[check] for each in outcomes) if check in outcomes[0].faults else "–" for check in checks
        ]
        twice = [each.paid_twice for each in outcomes]
        paid = f"{sum(twice)}, at most {max(twice)} for a kill" if any(twice) else "None"
        print_row(work, len(outcomes), *n_sound, paid)
    print_header("Work", "Aimed at", "Landed in")
    for work, outcomes in by_work.items():
        for aim in dict.fromkeys(each.aim for each in outcomes):
            places = Counter(each.place for each in outcomes if each.aim == aim)
            print_row(work, aim, ", ".join(f"`{place}` ({n})" for place, n in places.most_common()))


def main(arguments: list[str]) -> None:
    n_kills = next((int(each) for each in arguments if each.isdecimal()), KILLS)
    kinds = [kind for kind in KINDS if kind.__name__ in arguments] or KINDS
    shares = [len(range(first, n_kills, len(kinds))) for first in range(len(kinds))]
    with ProcessPoolExecutor(AT_ONCE, get_context("spawn")) as pool:
        by_work = dict(zip([kind.__doc__ for kind in kinds], pool.map(kill_often, kinds, shares), strict=True))
    print_results(by_work)
    if faulty := [each for outcomes in by_work.values() for each in outcomes if any(each.faults.values())]:
        sys.exit("\n".join(f"After a kill in {each.place}: {each.faults}" for each in faulty))


if __name__ == "__main__":
    main(sys.argv[1:])
