"""Count each week's traffic, and find what is missing from it."""
