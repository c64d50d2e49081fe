"""Files of any supported type as tables that SQL can read."""
