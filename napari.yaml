name: napari-plaque
display_name: Plaque
visibility: public
categories: [Annotation, Image Processing, Measurement, Segmentation, Transformations, IO]
contributions:
  commands:
    - id: napari-plaque.workbench
      title: Workbench
      python_name: napari_plaque.gui.workbench:Workbench
    - id: napari-plaque.read
      title: Open a case, an image, outlines or landmarks
      python_name: napari_plaque.gui.reader:get_reader
    - id: napari-plaque.write_image
      title: Save an image with its geometry
      python_name: napari_plaque.gui.writers:write_image
    - id: napari-plaque.write_labels
      title: Save labels with their geometry
      python_name: napari_plaque.gui.writers:write_labels
    - id: napari-plaque.write_shapes
      title: Save contours for QuPath
      python_name: napari_plaque.gui.writers:write_shapes
    - id: napari-plaque.write_points
      title: Save points
      python_name: napari_plaque.gui.writers:write_points
    - id: napari-plaque.sample_neck
      title: Open the simulated neck
      python_name: napari_plaque.gui.reader:sample_neck
  widgets:
    - command: napari-plaque.workbench
      display_name: Workbench
  readers:
    - command: napari-plaque.read
      accepts_directories: true
      filename_patterns: [
        "*.nii", "*.nii.gz", "*.hdr", "*.nrrd", "*.nhdr", "*.mha", "*.mhd", "*.dcm", "*.ima",
        "*2dseq", "*.tif", "*.tiff", "*.btf", "*.svs", "*.ndpi", "*.png", "*.jpg", "*.jpeg",
        "*.bmp", "*.geojson", "*.json", "*.xml", "*.roi", "*.zip", "*.csv", "*.fcsv",
        "*.plaque", "*case.toml", "*study.toml",
      ]
  writers:
    - command: napari-plaque.write_image
      display_name: Image with geometry
      layer_types: [image]
      filename_extensions: [.nii.gz, .nii, .nrrd, .mha, .ome.tif, .ome.tiff]
    - command: napari-plaque.write_labels
      display_name: Labels with geometry
      layer_types: [labels]
      filename_extensions: [.nii.gz, .nii, .seg.nrrd, .nrrd, .mha, .ome.tif, .ome.tiff]
    - command: napari-plaque.write_shapes
      display_name: Contours for QuPath
      layer_types: [shapes]
      filename_extensions: [.geojson]
    - command: napari-plaque.write_points
      display_name: Points in mm or pixels
      layer_types: [points]
      filename_extensions: [.csv, .mrk.json]
  sample_data:
    - command: napari-plaque.sample_neck
      key: simulated-neck
      display_name: Simulated neck (in vivo MRI)
