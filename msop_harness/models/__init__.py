"""A backend behind the cache, retries, the budget and batches."""
