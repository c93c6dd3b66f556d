"""Scoring, training and agreement in the viewer."""
