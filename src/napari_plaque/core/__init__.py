"""Values that every other package shares: geometry, tissues, settings, progress, errors."""
