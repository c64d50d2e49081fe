"""Calls a second with one Dask worker and with two, where CPU is the limit: python -m benchmarks.workers [--quick]."""

import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from statistics import median

from benchmarks.fake_judge import fake_judge
from benchmarks.throughput import bare, ours
from benchmarks.timing import QUICK, ROUNDS, print_header, print_row
from judge_pipeline.garbage import collect_garbage_seldom
from judge_pipeline.judging.llm.cluster import local_cluster

CALLS = 1500
IN_FLIGHT = (32,) if QUICK else (32, 128)


def report(name: str, pairs: list[list[float]]) -> None:
    ratios = [two / one for one, two in pairs]
    one, two = (median(rates) for rates in zip(*pairs, strict=True))
    spread = f" ({min(ratios):.2f} to {max(ratios):.2f})" if len(ratios) > 1 else ""
    print_row(name, f"{one:.0f}", f"{two:.0f}", f"{median(ratios):.2f}{spread}")


def with_dask(address: str) -> None:
    with local_cluster(1) as one, local_cluster(2) as two:

        def rates(n: int, concurrency: int) -> list[float]:
            return [ours(address, n, scheduler=each.scheduler_address, concurrency=concurrency) for each in (one, two)]

        # The workers load litellm on their first calls.
        rates(64, 32)
        for concurrency in IN_FLIGHT:
            report(f"Dask workers, `concurrency: {concurrency}`", [rates(CALLS, concurrency) for _ in range(ROUNDS)])


def unconnected(address: str) -> None:
    """The most that this machine's second core can add."""
    with ProcessPoolExecutor(2, get_context("spawn"), collect_garbage_seldom) as pool:

        def rate(processes: int) -> float:
            start = time.perf_counter()
            list(pool.map(bare, [address] * processes, [CALLS // processes] * processes))
            return CALLS / (time.perf_counter() - start)

        rate(2)
        report("Bare litellm loops, with no driver", [[rate(1), rate(2)] for _ in range(ROUNDS)])


if __name__ == "__main__":
    collect_garbage_seldom()
    print_header("Calls a second", "One", "Two", "Ratio")
    with fake_judge() as judge:
        with_dask(judge)
        if not QUICK:
            unconnected(judge)
