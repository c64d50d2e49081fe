"""Each simulation has a known truth. A benchmark runs it at length, and a test runs it briefly."""
