"""Judging against a bare asyncio loop over litellm, and its memory: python -m benchmarks.throughput [--quick]."""

import asyncio
import tempfile
import threading
import time
from pathlib import Path

import psutil

from benchmarks.fake_judge import fake_judge
from benchmarks.timing import QUICK, in_turns, print_header, print_row
from judge_pipeline.garbage import collect_garbage_seldom
from judge_pipeline.judging.llm.litellm_setup import load_litellm, release_litellm
from judge_pipeline.judging.llm.prompts import TEMPLATE, render_prompt, reply_format
from judge_pipeline.judging.weekly import judge_week
from judge_pipeline.project import Project
from judge_pipeline.warehouse.store import open_store
from testbed.projects import WEEK, criterion, draw_week, make_project, write_traces

MODEL, CONCURRENCY = "openai/gpt-4o-mini", 16
CALLS, LONG_RUN = (800, 2000) if QUICK else (1500, 20_000)


def sampled_project(folder: str, address: str, n: int, **judging: object) -> Project:
    criteria = {"correct": criterion(model=MODEL, api_base=address)}
    project = make_project(Path(folder), criteria=criteria, sample={"traces_per_model": n}, judging=judging)
    write_traces(project, n=n, models=["m"])
    with open_store(project) as store:
        draw_week(store, project, WEEK)
    return project


def ours(address: str, n: int, **judging: object) -> float:
    """Calls a second, with every reply stored and every verdict written."""
    with tempfile.TemporaryDirectory() as folder:
        project = sampled_project(folder, address, n, **judging)
        with open_store(project) as store:
            start = time.perf_counter()
            judge_week(store, project, WEEK)
            seconds = time.perf_counter() - start
            assert store.value("SELECT count(*) FROM verdicts WHERE verdict = 'pass'") == n
    return n / seconds


def bare(address: str, n: int) -> float:
    with tempfile.TemporaryDirectory() as folder:
        rubric = make_project(Path(folder)).settings.rubrics["correct"]
    messages = [{"role": "user", "content": render_prompt(TEMPLATE, rubric, {"input": "Q", "output": "A"})}]
    settings = {"api_base": address, "api_key": "none", "temperature": 0, "max_tokens": 2048}
    litellm, queue = load_litellm(), iter(range(n))

    async def work():
        for _ in queue:
            await litellm.acompletion(
                MODEL, messages, response_format=reply_format(rubric, with_confidence=True), **settings
            )

    async def loop():
        await asyncio.gather(*(work() for _ in range(CONCURRENCY)))
        await release_litellm()

    start = time.perf_counter()
    asyncio.run(loop())
    return n / (time.perf_counter() - start)


def memory_by_quarter(address: str, n: int) -> list[int]:
    samples, done = [], threading.Event()

    def watch():
        while not done.wait(0.5):
            samples.append(psutil.Process().memory_info().rss // 10**6)

    threading.Thread(target=watch).start()
    try:
        ours(address, n)
    finally:
        done.set()
    return [max(samples[len(samples) * quarter // 4 : len(samples) * (quarter + 1) // 4]) for quarter in range(4)]


if __name__ == "__main__":
    # As the command does. The bare loop gains from it too.
    collect_garbage_seldom()
    with fake_judge() as address:
        bare(address, 100)
        plain, own, ratio = in_turns(lambda: bare(address, CALLS), lambda: ours(address, CALLS))
        print_header("Measure", "Result")
        print_row("Calls a second, ours and a bare loop's", f"{own:.0f} and {plain:.0f}, a ratio of {ratio:.2f}")
        peaks = memory_by_quarter(address, LONG_RUN)
        print_row(f"Peak MB in each quarter of {LONG_RUN:,} calls", ", ".join(map(str, peaks)))
