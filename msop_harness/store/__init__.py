"""The typed records of a run, the only code that reads or writes a run folder, and every older format."""
