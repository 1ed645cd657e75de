"""What every other part stands on: errors, JSON and its paths, files, and text that must stay text."""
