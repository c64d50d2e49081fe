"""Every command, in the order of the help text."""

import typer

from judge_pipeline.cli import backups, demonstration, erasing, gate, people, plan, query, running, starting, trials

app = typer.Typer(
    help="Recalibrate LLM judges every week, and publish corrected pass rates with honest intervals.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for each in (
    demonstration.demo,
    starting.init,
    running.run,
    running.status,
    query.sql,
    running.ui,
    *people.COMMANDS,
    plan.plan,
    gate.gate,
    running.confirm,
    running.report,
    *backups.COMMANDS,
    erasing.erase,
):
    app.command()(each)
app.command("try")(trials.try_judge)
app.add_typer(people.export, name="export")
