"""The tags that tell a run how to work, and tell us who started it."""

# The run moves its week to today's rubric and judge.
REJUDGE = "judge_pipeline/rejudge"
# The run catches up on a past week, which gets sheets only if a backfill would give it some.
CATCHING_UP = "judge_pipeline/catching_up"
# Its value is the project's folder. A deployment can use it to queue a project's runs.
PROJECT = "judge_pipeline/project"
STARTED_BY = "judge_pipeline/started_by"
