"""Some judges are code."""
