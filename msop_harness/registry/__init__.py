"""Find the installed plugins, and build what they offer."""
