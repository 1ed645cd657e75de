"""Answers that another program saved, as `score` reads them."""
