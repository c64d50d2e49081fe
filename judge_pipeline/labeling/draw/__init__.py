"""Choose the traces that people label."""
