"""The Import widget: from a DICOM export to a case."""
