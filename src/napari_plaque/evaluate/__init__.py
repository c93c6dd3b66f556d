"""Scores, cross-validation, agreement and rankings."""
