"""Run folders, and the statistics, tables and page that are made from them alone. Private."""
