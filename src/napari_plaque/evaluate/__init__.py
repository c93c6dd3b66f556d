"""Scores of labels against truth."""
