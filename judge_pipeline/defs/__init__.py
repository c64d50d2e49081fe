"""Assets, checks, jobs, schedule and sensor: the only Dagster code."""
