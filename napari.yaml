name: napari-plaque
display_name: Plaque
