"""All that a user asks for, as flags, keywords or a study file."""
