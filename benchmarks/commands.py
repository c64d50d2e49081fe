"""How long each command takes: python -m benchmarks.commands [--quick] [on_the_demo] [calibrate] [next_item]."""

import signal
import socket
import subprocess
import sys
import time
from contextlib import suppress
from functools import partial
from pathlib import Path
from urllib.request import urlopen

import duckdb

from benchmarks.next_item import next_item
from benchmarks.timing import (
    QUICK,
    ROOT,
    ROUNDS,
    in_turns,
    print_header,
    print_row,
    released_code,
    run_parts,
    time_command,
    time_python,
)
from judge_pipeline.project import Project
from judge_pipeline.weeks import WEEK, last_complete_week
from judge_pipeline_tests.pages.browsing import serving
from testbed.projects import query

# One more week has ended since, so that a run can take a new one.
LAST_WEEK = last_complete_week("UTC") - WEEK
AGAINST_THE_RELEASE = {
    "`demo`": ["demo", "--last-week", str(LAST_WEEK)],
    "`--help`": ["--help"],
    "`status`": ["status"],
    "`sql`": ["sql", "SELECT week, criterion, theta FROM pass_rates WHERE level = 'all' ORDER BY ALL"],
    "`gate`": ["gate", "--min", "0.5", "--max-age", "1"],
    "`run`, with nothing new": ["run"],
}
ROUNDS_OF_QUICK_COMMANDS = 3 if QUICK else 9
SMALL_TABLE, LARGE_TABLE = 500, 200_000 if QUICK else 2_000_000
TABLE = """
SELECT i AS id, 'model-' || hash(i, 1) % 8 AS model, 'Question ' || md5(i::VARCHAR) AS input,
    repeat(md5((-i)::VARCHAR) || ' ', 1 + (hash(i, 2) % 12)::INT) AS output,
    IF(is_good = (hash(i, 3) % 10 > 0), 'pass', 'fail') AS judge,
    CASE WHEN hash(i, 4) % $n < 200 THEN IF(is_good, 'Pass', 'Fail') END AS human
FROM (SELECT range AS i, hash(range, 5) % 10 < 7 AS is_good FROM range($n))
"""


def on_the_demo(folder: Path) -> None:
    time_python("-m", "compileall", "-q", "judge_pipeline")
    ours, theirs = folder / "ours", folder / "released"

    def seconds(code: Path, project: Path, words: list[str]) -> float:
        options = [] if words == ["--help"] else ["--project", project]
        # A gate that fails ends with 1.
        exit_codes = (0, 1) if words[0] == "gate" else (0,)
        return time_command(*words, *options, code=code, exit_codes=exit_codes).seconds

    print_header("Each on its own demo", "The release, s", "Now, s", "Ratio")
    with released_code() as release:
        for name, words in AGAINST_THE_RELEASE.items():
            rounds = {"demo": 1, "run": ROUNDS}.get(words[0], ROUNDS_OF_QUICK_COMMANDS)
            figures = in_turns(partial(seconds, release, theirs, words), partial(seconds, ROOT, ours, words), rounds)
            print_row(name, *(f"{each:.2f}" for each in figures))
    other_commands(Project(ours), folder)


def other_commands(demo: Project, folder: Path) -> None:
    """Those that change the demo come last."""

    def timed(name: str, *words: object, project: Path = demo.root) -> None:
        timing = time_command(*(words or name.split()), "--project", project)
        print_row(f"`{name}`", f"{timing.seconds:.1f}", f"{timing.peak_gb:.2f}")

    print_header("Once, on the demo", "Seconds", "Peak GB")
    for name in ("report", "align", "failures", "plan --width 0.15", "plan --candidate cost_saver", "run --dry-run"):
        timed(name)
    for name in ("export gold", "export label-studio", "try correct"):
        timed(name)
    timed("init", project=folder / "empty")
    timed("init --from", "init", "--from", max(demo.traces.iterdir()), project=folder / "started")
    timed("backup", "backup", folder / "backup.tar.gz")
    timed("restore", "restore", folder / "backup.tar.gz", project=folder / "restored")
    print_row("`label`, until the items are served", f"{seconds_to_serve_items(demo):.1f}", "")
    if QUICK:
        # Each of the rest starts Dagster or makes hundreds of calls.
        return
    print_row("`ui`, until it answers", f"{seconds_to_start_ui(demo):.1f}", "")
    timed("improve correct")
    timed("reassign simulated_a simulated_b")
    timed("demo --label")
    timed("run, with a week's labels", "run")
    (trace,) = query(demo, "SELECT trace_id FROM gold_labels ORDER BY ALL LIMIT 1")
    timed("erase", "erase", "--yes", "--where", f"trace_id = '{trace['trace_id']}'")
    add_week_without_a_model(demo)
    timed("run, with a new week", "run")
    timed("confirm")
    demo.settings_file.write_text(demo.settings_file.read_text().replace("question: Does", "question: Say, does"))
    timed("relabel correct --shared")


def add_week_without_a_model(demo: Project) -> None:
    """Such a week is incomplete until it is confirmed."""
    latest = duckdb.read_parquet(str(max(demo.traces.iterdir())))
    new_ids = "trace_id || '-b' AS trace_id, request_id || '-b' AS request_id"
    moved = f"* REPLACE ({new_ids}, timestamp + INTERVAL 7 DAY AS timestamp)"
    latest.filter("model <> 'sim-large'").project(moved).write_parquet(str(demo.traces / "next.parquet"))


def seconds_to_serve_items(demo: Project) -> float:
    start = time.perf_counter()
    with serving(demo) as links, urlopen(f"{links['simulated_a']}/cards") as response:
        assert b"criteria" in response.read()
        return time.perf_counter() - start


def seconds_to_start_ui(demo: Project) -> float:
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [sys.executable, "-m", "judge_pipeline", "ui", "--port", str(port), "--project", demo.root]
    start = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, process_group=0) as ui:
        try:
            while ui.poll() is None:
                with suppress(OSError), urlopen(f"http://127.0.0.1:{port}/server_info"):
                    return time.perf_counter() - start
                time.sleep(0.1)
        finally:
            ui.send_signal(signal.SIGINT)
    raise AssertionError("The UI ended before it answered.")


def calibrate(folder: Path) -> None:
    print_header("`calibrate`, by 8 models", "Seconds", "Peak GB")
    options = ["--verdict", "judge", "--label", "human", "--drawn", "random", "--by", "model"]
    for n_rows, ending in [(SMALL_TABLE, "csv"), (LARGE_TABLE, "csv"), (LARGE_TABLE, "parquet")]:
        table = folder / f"{n_rows}.{ending}"
        duckdb.execute(f"COPY ({TABLE}) TO '{table}'", {"n": n_rows})
        timings = [time_command("calibrate", table, *options) for _ in range(ROUNDS)]
        timing = sorted(timings, key=lambda each: each.seconds)[ROUNDS // 2]
        size = f"{table.stat().st_size / 1e6:,.1f} MB"
        print_row(f"{n_rows:,} rows in .{ending}, {size}", f"{timing.seconds:.1f}", f"{timing.peak_gb:.2f}")


if __name__ == "__main__":
    run_parts(on_the_demo, calibrate, next_item)
