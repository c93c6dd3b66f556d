"""Photographs, sections and whole slides."""
