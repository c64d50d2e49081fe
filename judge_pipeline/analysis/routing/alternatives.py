"""What other routing would have given: what-if policies, and the deployed router's errors. They share the requests."""

from functools import partial

from judge_pipeline.analysis.calibration import Calibrations
from judge_pipeline.analysis.evidence import GROUPS
from judge_pipeline.analysis.routing.errors import error_rows
from judge_pipeline.analysis.routing.requests import Requests
from judge_pipeline.analysis.routing.what_if import WhatIfs, refusals
from judge_pipeline.schema.routing import ROUTING_ERRORS, WHAT_IF_POLICIES
from judge_pipeline.warehouse.problems import report_problems
from judge_pipeline.warehouse.writers import Writer

WRITER = Writer(
    writes=(WHAT_IF_POLICIES, ROUTING_ERRORS),
    # A policy's expression is evaluated on the traces themselves.
    reads=(*GROUPS, "observations", "traces"),
    reads_earlier=("frozen_picks",),
)


def build_routing_alternatives(calibrations: Calibrations) -> None:
    store = calibrations.store
    requests = Requests(calibrations)
    calibrations.build(WRITER, WHAT_IF_POLICIES, WhatIfs(calibrations.evidence, requests).rows)
    calibrations.build(WRITER, ROUTING_ERRORS, partial(error_rows, requests))
    report_problems(store, "what if", refusals(store))
