"""Find the trace files, and read a trace's columns from them."""
