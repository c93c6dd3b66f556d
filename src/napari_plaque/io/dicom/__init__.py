"""DICOM exports: list their series, read their voxels, propose which is which contrast."""
