"""The one reader of trace, verdict and label files. Start at `files.open_file`."""
