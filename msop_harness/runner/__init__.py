"""Cross tasks with models, and record what comes back. Private."""
