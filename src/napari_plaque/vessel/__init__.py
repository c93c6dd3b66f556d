"""Arteries, their walls and their outlines."""
