"""From a case's labels to its tables."""
