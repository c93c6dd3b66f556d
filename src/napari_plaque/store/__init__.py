"""A case on disk: its settings, edits and results, and whether those are up to date."""
