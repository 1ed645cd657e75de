"""The metrics `structure`, `extraction` and `anls_star`."""
