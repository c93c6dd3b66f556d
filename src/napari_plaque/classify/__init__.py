"""Features, classifiers, competing contours and model files."""
