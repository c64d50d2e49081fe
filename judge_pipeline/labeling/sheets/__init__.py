"""Deal the chosen traces to people, on blind sheets."""
