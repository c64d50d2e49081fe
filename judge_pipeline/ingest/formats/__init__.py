"""Other tools' exports as tables of traces."""
