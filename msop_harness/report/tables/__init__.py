"""The report's tables, before they take a format."""
