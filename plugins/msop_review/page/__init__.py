"""The review page: its server, and what the server shows and saves."""
