"""Calls a second with one Dask worker and with two, where CPU is the limit: python -m benchmarks.workers."""

import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from statistics import median

from benchmarks.fake_judge import fake_judge
from benchmarks.throughput import bare, ours
from judge_pipeline.judging.llm.cluster import local_cluster

ROUNDS, CALLS = 7, 1500


def report(name: str, pairs: list[list[float]]) -> None:
    ratios = [two / one for one, two in pairs]
    one, two = (median(rates) for rates in zip(*pairs, strict=True))
    print(
        f"| {name} | {one:.0f} | {two:.0f} | {median(ratios):.2f} ({min(ratios):.2f} to {max(ratios):.2f}) |",
        flush=True,
    )


def with_dask(address: str) -> None:
    with local_cluster(1) as one, local_cluster(2) as two:

        def rates(n: int, concurrency: int) -> list[float]:
            return [ours(address, n, scheduler=each.scheduler_address, concurrency=concurrency) for each in (one, two)]

        rates(400, 32)
        for concurrency in (32, 128):
            report(f"Dask workers, `concurrency: {concurrency}`", [rates(CALLS, concurrency) for _ in range(ROUNDS)])


def unconnected(address: str) -> None:
    """The most that this machine's second core can add."""
    with ProcessPoolExecutor(2, get_context("spawn")) as pool:

        def rate(processes: int) -> float:
            start = time.perf_counter()
            list(pool.map(bare, [address] * processes, [CALLS // processes] * processes))
            return CALLS / (time.perf_counter() - start)

        rate(2)
        report("Bare litellm loops, with no driver", [[rate(1), rate(2)] for _ in range(ROUNDS)])


if __name__ == "__main__":
    print("| Calls a second | One | Two | Ratio |\n|---|---|---|---|")
    with fake_judge() as judge:
        with_dask(judge)
        unconnected(judge)
