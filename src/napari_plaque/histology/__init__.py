"""Sections and micro-CT placed in the MRI, and the truth that they give."""
