"""The tests and the benchmarks share these small projects, servers and simulations."""
