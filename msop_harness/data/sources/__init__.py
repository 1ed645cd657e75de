"""The sources `file`, `folder` and `hub`."""
