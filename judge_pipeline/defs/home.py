"""The project's own DAGSTER_HOME. Making it needs no Dagster, which takes seconds to import."""

from pathlib import Path

from judge_pipeline.files import write_whole
from judge_pipeline.project import Project

INSTANCE_SETTINGS = b"telemetry: {enabled: false}\nnux: {enabled: false}\nfreshness: {enabled: true}\n"
# What a user's check prints may be a trace's text. The processes that would capture it also clutter a Ctrl-C.
NO_CAPTURED_OUTPUT = (
    b"compute_logs: {module: dagster.core.storage.noop_compute_log_manager, class: NoOpComputeLogManager}\n"
)


def dagster_home(project: Project) -> Path:
    project.make_state()
    home = project.state / "dagster"
    path = home / "dagster.yaml"
    settings = path.read_bytes() if path.exists() else INSTANCE_SETTINGS
    if b"compute_logs:" not in settings:
        write_whole(path, settings.rstrip() + b"\n" + NO_CAPTURED_OUTPUT)
    return home
