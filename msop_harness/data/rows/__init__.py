"""Make samples of rows, whatever kind of file the rows come from."""
