"""A backend behind the cache, retries, pacing and a budget. Private."""
