"""Plan an experiment's rows, and turn each of their samples into a record."""
