"""Bias correction and normalization."""
