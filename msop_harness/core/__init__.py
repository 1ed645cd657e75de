"""The contracts between the harness and its plugins. `msop_harness.api` makes them public."""
