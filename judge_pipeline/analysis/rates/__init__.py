"""These are the corrected rates and means."""
