"""From values to layers, and back."""
