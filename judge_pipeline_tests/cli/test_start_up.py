"""A command loads only the libraries that it needs, since loading them is most of a quick command's time."""

import subprocess
import sys

import pytest
from typer.testing import CliRunner

from judge_pipeline.cli.app import COMMANDS, build_app

OF_A_RUN = {"dagster", "litellm", "sklearn", "pandas", "distributed", "vl_convert", "jinja2", "jsonschema"}
HEAVY = OF_A_RUN | {"polars", "numpy", "scipy", "pyarrow"}


def libraries_of(*words) -> set[str]:
    command = [sys.executable, "-X", "importtime", "-m", "judge_pipeline", *map(str, words)]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode in (0, 1) and result.stdout, result.stderr
    modules = [line.rpartition("|")[2].strip() for line in result.stderr.splitlines()]
    libraries = {module.partition(".")[0] for module in modules}
    assert "typer" in libraries
    return libraries


def test_the_list_of_commands_loads_none_of_them():
    assert not libraries_of("--help") & (HEAVY | {"duckdb", "pydantic"})


@pytest.mark.parametrize("words", [["status"], ["gate", "--min", "0.5"], ["sql", "FROM pass_rates"]], ids=str)
def test_reading_the_results_loads_no_heavy_library(issued, words):
    assert not libraries_of(*words, "--project", issued.root) & HEAVY


def test_calibrate_loads_nothing_that_only_a_run_needs(tmp_path):
    table = tmp_path / "table.csv"
    table.write_text("judge,human\n" + "pass,pass\nfail,fail\npass,\n" * 20)
    assert (
        not libraries_of("calibrate", table, "--verdict", "judge", "--label", "human", "--drawn", "random") & OF_A_RUN
    )


@pytest.mark.parametrize("name", COMMANDS)
def test_each_listed_command_loads_and_says_what_it_is_for(name):
    result = CliRunner().invoke(build_app([name, "--help"]), [name, "--help"])
    assert result.exit_code == 0 and COMMANDS[name].purpose in " ".join(result.output.split())


def test_a_misspelt_command_gets_the_nearest_name():
    result = CliRunner().invoke(build_app(["statsu"]), ["statsu"])
    assert result.exit_code == 2 and "'status'" in result.output
