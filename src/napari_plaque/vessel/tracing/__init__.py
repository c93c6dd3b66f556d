"""Lumen and wall from one click, or from a few drawn slices."""
