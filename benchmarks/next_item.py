"""The wait for the next item on the labelling page, in Chromium, with traces of 1 MB. `commands` runs this."""

import json
import os
import random
import shutil
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from statistics import median

from playwright.sync_api import sync_playwright

from benchmarks.timing import QUICK, print_header, print_row
from judge_pipeline.project import Project
from judge_pipeline_tests.pages.browsing import open_page, serving
from testbed.projects import make_project, run_week, write_traces

TRACE_BYTES = 1_000_000
ITEMS_OF_A_SHAPE = 2 if QUICK else 5
# Far quicker than anyone reads, so that the page gets little time to fetch ahead.
MILLISECONDS_AN_ITEM = 700
WORDS = [
    "the",
    "a",
    "fare",
    "bag",
    "fee",
    "refund",
    "seat",
    "gate",
    "delay",
    "route",
    "class",
    "ticket",
    "change",
    "online",
    "airport",
    "within",
    "hours",
    "of",
    "to",
]
# From the key that answers an item to the first frame that has been drawn with the next item's trace.
TIME_NEXT_ITEM = """() => {
  window.waited = new Promise((resolve) => addEventListener("keydown", async (event) => {
    const before = document.querySelector("#texts .trace");
    do await new Promise(requestAnimationFrame);
    while ([null, before].includes(document.querySelector("#texts .trace")));
    setTimeout(() => resolve(performance.now() - event.timeStamp));
  }, { once: true, capture: true }));
}"""


def sentence(rng: random.Random) -> str:
    return " ".join(rng.choices(WORDS, k=rng.randint(6, 30))).capitalize() + "."


def markdown(rng: random.Random) -> str:
    rows = "".join(f"| {rng.choice(WORDS)} | {rng.randint(1, 999)} | {sentence(rng)} |\n" for _ in range(4))
    code = "".join(f"fee_{n} = price('{rng.choice(WORDS)}', {rng.random():.2f})  # by route\n" for n in range(6))
    return (
        f"## {rng.choice(WORDS)}\n\n{sentence(rng)} **{sentence(rng)}**\n\n- {sentence(rng)}\n- {sentence(rng)}\n\n"
        f"| What | Fee | Rule |\n|---|---|---|\n{rows}\n```python\n{code}```\n\n"
    )


def exchange(rng: random.Random) -> str:
    return f"User: {sentence(rng)}\n\nAssistant: {sentence(rng)} *{sentence(rng)}*\n\n"


def record(rng: random.Random) -> str:
    return json.dumps({"id": rng.getrandbits(32), "fee": rng.random(), "open": True, "rule": sentence(rng)}) + ", "


def tool_step(rng: random.Random) -> str:
    result = "".join(record(rng) for _ in range(30))
    return f'Tool call: search({{"for": "{rng.choice(WORDS)}"}})\n\nTool result (search): [{result}null]\n\n'


def chinese(rng: random.Random) -> str:
    return "".join(chr(rng.randrange(0x4E00, 0x5A00)) for _ in range(30)) + "。"


def filled(part: Callable[[random.Random], str], rng: random.Random, share: float = 1) -> str:
    parts, size = [], 0
    while size < share * TRACE_BYTES:
        parts.append(part(rng))
        size += len(parts[-1].encode())
    return "".join(parts)


# Each gives an input and an output.
SHAPES: dict[str, Callable[[random.Random], tuple[str, str]]] = {
    "A long question and answer in Markdown": lambda rng: (filled(markdown, rng, 0.5), filled(markdown, rng, 0.5)),
    "A conversation of thousands of turns": lambda rng: (filled(exchange, rng) + "User: And now?", markdown(rng)),
    "An agent's tool results": lambda rng: ("User: Find my fare.\n\n" + filled(tool_step, rng), markdown(rng)),
    "An answer in JSON": lambda rng: ("List the fares.", f"[{filled(record, rng)}null]"),
    "Chinese, with no line break": lambda rng: (filled(chinese, rng, 0.5), filled(chinese, rng, 0.5)),
}


def long_project(folder: Path) -> Project:
    """The reference names each trace's shape."""
    rng = random.Random(0)
    shapes = [*SHAPES] * ITEMS_OF_A_SHAPE
    inputs, outputs = zip(*(SHAPES[shape](rng) for shape in shapes), strict=True)
    project = make_project(folder, annotators=["ana"], labels={"per_model": len(shapes)})
    columns = {"input": inputs.__getitem__, "output": outputs.__getitem__, "reference": shapes.__getitem__}
    write_traces(project, n=len(shapes), models=["m"], **columns)
    run_week(project)
    return project


def waits_by_shape(project: Project, chromium: str) -> dict[str, list[float]]:
    waits = defaultdict(list)
    with sync_playwright() as playwright, serving(project) as links:
        page = playwright.chromium.launch(executable_path=chromium).new_page(viewport={"width": 1400, "height": 900})
        open_page(page, links["ana"])
        for _ in range(len(SHAPES) * ITEMS_OF_A_SHAPE - 1):
            page.wait_for_timeout(MILLISECONDS_AN_ITEM)
            page.evaluate(TIME_NEXT_ITEM)
            page.keyboard.press("p")
            milliseconds = page.evaluate("waited")
            waits[page.evaluate("document.querySelector('.extra .prose').textContent").strip()].append(milliseconds)
    return waits


def next_item(folder: Path) -> None:
    chromium = os.environ.get("CHROMIUM") or shutil.which("chromium")
    if not chromium:
        print("\nThe labelling page is not timed, as Chromium is not installed.")
        return
    waits = waits_by_shape(long_project(folder), chromium)
    print_header("The next item, with a trace of 1 MB", "Median wait, ms", "Longest")
    for shape in SHAPES:
        print_row(shape, f"{median(waits[shape]):.0f}", f"{max(waits[shape]):.0f}")
