"""The folder that a build writes: its stored results, its task and its data card."""
