"""Print docs/tables.md."""

from judge_pipeline.schema import TABLES

INTRODUCTION = """\
# Published tables

`warehouse.duckdb` holds these tables in schema `main`, with the same comments. Positive means Pass. A number that
cannot be computed is NULL, with a `reason`. This page is written by `make docs`.
"""


def page() -> str:
    parts = [INTRODUCTION]
    for table in TABLES:
        if table.published:
            rows = "".join(f"| `{name}` | {kind} | {description} |\n" for name, kind, description, _ in table.columns)
            parts.append(
                f"## {table.name}\n\n{table.description}\n\n| Column | Type | Meaning |\n|---|---|---|\n{rows}"
            )
    return "\n".join(parts)


if __name__ == "__main__":
    print(page(), end="")
