"""Draw each week's random sample, and store its traces."""
