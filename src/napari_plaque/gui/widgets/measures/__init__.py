"""Measures in the viewer."""
