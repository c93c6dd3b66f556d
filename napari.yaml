name: napari-plaque
display_name: Plaque
visibility: public
categories: [Annotation, Image Processing, Measurement, Segmentation, Transformations, IO]
contributions:
  commands:
    - id: napari-plaque.workbench
      title: Workbench
      python_name: napari_plaque.gui.widgets.workbench.widget:Workbench
    - id: napari-plaque.register
      title: Register two images
      python_name: napari_plaque.gui.widgets.tools.register:Register
    - id: napari-plaque.correct_bias
      title: Correct coil bias
      python_name: napari_plaque.gui.widgets.tools.bias:CorrectBias
    - id: napari-plaque.classify
      title: Classify plaque
      python_name: napari_plaque.gui.widgets.tools.classify:Classify
    - id: napari-plaque.import
      title: Import DICOM
      python_name: napari_plaque.gui.widgets.importing.widget:Import
    - id: napari-plaque.histology
      title: Histology
      python_name: napari_plaque.gui.widgets.histology.widget:Histology
    - id: napari-plaque.measures
      title: Measures
      python_name: napari_plaque.gui.widgets.measures.widget:Measures
    - id: napari-plaque.evaluate
      title: Evaluate classifiers
      python_name: napari_plaque.gui.widgets.evaluate.widget:Evaluate
    - id: napari-plaque.read
      title: Open a case, an image, outlines or landmarks
      python_name: napari_plaque.gui.files.reader:get_reader
    - id: napari-plaque.write
      title: Save a layer with its geometry
      python_name: napari_plaque.gui.files.writers:write
    - id: napari-plaque.sample_neck
      title: Open the simulated neck
      python_name: napari_plaque.gui.files.reader:sample_neck
    - id: napari-plaque.sample_specimen
      title: Open the simulated specimen
      python_name: napari_plaque.gui.files.reader:sample_specimen
  widgets:
    - command: napari-plaque.workbench
      display_name: Workbench
    - command: napari-plaque.register
      display_name: Register
    - command: napari-plaque.correct_bias
      display_name: Correct bias
    - command: napari-plaque.classify
      display_name: Classify
    - command: napari-plaque.import
      display_name: Import
    - command: napari-plaque.histology
      display_name: Histology
    - command: napari-plaque.measures
      display_name: Measures
    - command: napari-plaque.evaluate
      display_name: Evaluate
  menus:
    napari/file/io_utilities:
      - command: napari-plaque.import
    napari/layers/measure:
      - command: napari-plaque.measures
      - command: napari-plaque.evaluate
    napari/layers/segment:
      - command: napari-plaque.workbench
    napari/layers/register:
      - command: napari-plaque.histology
      - command: napari-plaque.register
    napari/layers/filter:
      - command: napari-plaque.correct_bias
    napari/layers/classify:
      - command: napari-plaque.classify
  readers:
    - command: napari-plaque.read
      accepts_directories: true
      filename_patterns: [
        "*.nii", "*.nii.gz", "*.hdr", "*.hdr.gz", "*.nrrd", "*.nhdr", "*.mha", "*.mhd", "*.dcm",
        "*.ima", "*2dseq", "*visu_pars", "*.tif", "*.tiff", "*.btf", "*.svs", "*.ndpi", "*.scn",
        "*.bif", "*.qptiff", "*.mrxs", "*.czi", "*.vms", "*.vmu", "*.svslide", "*.vsi", "*.isyntax",
        "*.png", "*.jpg", "*.jpeg", "*.bmp", "*.geojson", "*.json", "*.xml", "*.roi", "*.zip",
        "*.csv", "*.fcsv", "*.tsv", "*.txt", "*.plaque", "*case.toml", "*study.toml",
        # DICOM files often have no extension, or a number for one. An extension that merely ends
        # in a digit, such as .h5 or .nd2, is another format's.
        "[0-9]", "[!.][0-9]", "[!.][!.][0-9]", "[!.][!.][!.][0-9]", "*[!.][!.][!.][!.][0-9]",
        "*.[0-9]", "*.[0-9][0-9]", "*.[0-9][0-9][0-9]", "*.[0-9][0-9][0-9][0-9]",
        # Patterns are made lower case and names are not, so DICOMDIR is any eight capitals.
        "*dicomdir", "[@-_][@-_][@-_][@-_][@-_][@-_][@-_][@-_]",
      ]
  # When napari asks for its own writer, npe2 offers every one whose name begins with "napari", and
  # prefers those with the fewest layer types. The optional second type puts napari's own first.
  writers:
    - command: napari-plaque.write
      display_name: Image with geometry
      layer_types: [image, "tracks?"]
      filename_extensions: [.nii.gz, .nii, .nrrd, .mha, .ome.tif, .ome.tiff]
    - command: napari-plaque.write
      display_name: Labels with geometry
      layer_types: [labels, "tracks?"]
      filename_extensions: [.nii.gz, .nii, .seg.nrrd, .nrrd, .mha, .ome.tif, .ome.tiff]
    - command: napari-plaque.write
      display_name: Contours for QuPath
      layer_types: [shapes, "tracks?"]
      filename_extensions: [.geojson]
    - command: napari-plaque.write
      display_name: Points in mm or pixels
      layer_types: [points, "tracks?"]
      filename_extensions: [.csv, .mrk.json]
  sample_data:
    - command: napari-plaque.sample_neck
      key: simulated-neck
      display_name: Simulated neck (in vivo MRI)
    - command: napari-plaque.sample_specimen
      key: simulated-specimen
      display_name: Simulated specimen (ex vivo MRI, histology, micro-CT)
