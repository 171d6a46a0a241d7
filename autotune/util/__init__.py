"""Child processes, signals, staging folders and terminal output."""
