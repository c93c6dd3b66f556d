"""A case that is open for editing, and what a reader can do to it."""
