"""Read CSV files and workbooks as their owners see them."""
