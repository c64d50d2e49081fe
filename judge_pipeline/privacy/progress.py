"""How far erasure and redaction have got. It is a file, so that a command can check it without the lock."""

from pydantic import BaseModel

from judge_pipeline.files import write_whole
from judge_pipeline.hashing import digest
from judge_pipeline.project import Project

FILE = "scrubbed.json"


class Progress(BaseModel):
    """The defaults are those of a project that has never removed anything."""

    # None where other text has been removed since, which may still be in the database's free space.
    n_erased: int | None = 0
    patterns: str = digest([])
    started_at: float = 0
    # When Dagster's history was last cleaned.
    history_cleaned_at: float = 0

    @classmethod
    def read(cls, project: Project) -> "Progress":
        path = project.state / FILE
        return cls.model_validate_json(path.read_bytes()) if path.exists() else cls()

    @classmethod
    def of(cls, project: Project, n_erased: int = 0, started_at: float = 0) -> "Progress":
        """As it will be once the work is done."""
        return cls(n_erased=n_erased, patterns=digest(sorted(project.settings.traces.redact)), started_at=started_at)

    def write(self, project: Project) -> None:
        write_whole(project.state / FILE, self.model_dump_json().encode())


def has_new_patterns(project: Project) -> bool:
    """Whether stored text has yet to meet today's patterns."""
    is_applied = Progress.read(project).patterns == Progress.of(project).patterns
    return bool(project.settings.traces.redact) and project.database.exists() and not is_applied
