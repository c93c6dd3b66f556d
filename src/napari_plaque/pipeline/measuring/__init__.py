"""From labels to rows of measures."""
