"""This package holds all the Dagster code: assets, checks, jobs, the schedule and the sensors."""
