"""Some judges are another tool's recorded verdicts."""
