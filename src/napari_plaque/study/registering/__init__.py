"""Any two images, registered."""
