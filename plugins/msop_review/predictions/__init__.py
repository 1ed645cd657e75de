"""Review the output of `predict`, and export it with its corrections."""
