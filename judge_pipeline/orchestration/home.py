"""The project's own DAGSTER_HOME. Making it needs no Dagster, which takes seconds to import."""

from pathlib import Path

from judge_pipeline.files import write_whole
from judge_pipeline.project import Project

INSTANCE_SETTINGS = b"telemetry: {enabled: false}\nnux: {enabled: false}\nfreshness: {enabled: true}\n"


def dagster_home(project: Project) -> Path:
    project.make_state()
    home = project.state / "dagster"
    if not (home / "dagster.yaml").exists():
        write_whole(home / "dagster.yaml", INSTANCE_SETTINGS)
    return home
