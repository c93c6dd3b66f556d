"""Write a Volume as a DICOM series, classic or enhanced."""

from pathlib import Path

import numpy as np
from pydicom import Dataset, FileMetaDataset, uid

# An invented patient. Tests look for these in whatever the product writes.
PATIENT = {
    "PatientName": "Quillfeather^Zenobia",
    "PatientID": "PX770412",
    "PatientBirthDate": "19510623",
    "StudyDate": "20190304",
}
_CLASSIC_TO_ENHANCED = {
    "ImagePositionPatient": ("PlanePositionSequence", "ImagePositionPatient"),
    "ImageOrientationPatient": ("PlaneOrientationSequence", "ImageOrientationPatient"),
    "PixelSpacing": ("PixelMeasuresSequence", "PixelSpacing"),
    "SliceThickness": ("PixelMeasuresSequence", "SliceThickness"),
    "RescaleSlope": ("PixelValueTransformationSequence", "RescaleSlope"),
    "RescaleIntercept": ("PixelValueTransformationSequence", "RescaleIntercept"),
    "EchoTime": ("MREchoSequence", "EffectiveEchoTime"),
    "RepetitionTime": ("MRTimingAndRelatedParametersSequence", "RepetitionTime"),
    "InversionTime": ("MRModifierSequence", "InversionTimes"),
    "DiffusionBValue": ("MRDiffusionSequence", "DiffusionBValue"),
    "TemporalPositionIdentifier": ("FrameContentSequence", "TemporalPositionIndex"),
    "StackID": ("FrameContentSequence", "StackID"),
    "ImageType": ("MRImageFrameTypeSequence", "FrameType"),
}


def write_series(folder, volume, number=1, description="", *, enhanced=False, **attributes):
    """Write one series and return its files. `attributes` are as for `slice_datasets`."""
    datasets = slice_datasets(volume, number, description, **attributes)
    return save(folder, [as_enhanced(datasets)] if enhanced else datasets)


def slice_datasets(volume, number=1, description="", *, slopes=None, **attributes):
    """A classic MR dataset for each slice.

    `attributes` are DICOM keywords (EchoTime=50, PatientID="B"); None leaves one out. Calls with
    the same patient and study date make one exam, and with the same number too, one series.
    Floats are stored in 16 bits with a rescale slope; `slopes` sets one for each slice.
    """
    data, grid = volume.data, volume.grid
    if slopes is None and (data.dtype.kind == "f" or np.abs(data).max() > 32767):
        slopes = [float(f"{np.nanmax(np.abs(data)) / 32000 or 1:.6g}")] * len(data)
    patient = PATIENT | {key: attributes[key] for key in PATIENT.keys() & attributes.keys()}
    exam = uid.generate_uid(entropy_srcs=[str(value) for value in patient.values()])
    shared = patient | {
        "SpecificCharacterSet": "ISO_IR 192",
        "SOPClassUID": uid.MRImageStorage,
        "Modality": "MR",
        "ImageType": ["ORIGINAL", "PRIMARY", "M", "ND"],
        "StudyInstanceUID": exam,
        "SeriesInstanceUID": uid.generate_uid(entropy_srcs=[exam, str(number)]),
        "FrameOfReferenceUID": uid.generate_uid(entropy_srcs=[exam]),
        "SeriesNumber": number,
        "SeriesDescription": description,
        "ScanningSequence": "SE",
        "ImageOrientationPatient": _decimals(grid.directions[:, [2, 1]].T.ravel()),
        "PixelSpacing": _decimals(grid.spacing[1:]),
        "SliceThickness": _decimals(grid.spacing)[0],
    }
    datasets = []
    for index, picture in enumerate(data):
        own = {
            "InstanceNumber": index + 1,
            "ImagePositionPatient": _decimals(grid.map_indices_to_patient([index, 0, 0])),
        }
        if slopes is not None:
            picture = np.round(np.nan_to_num(picture) / slopes[index])
            own |= {"RescaleSlope": slopes[index], "RescaleIntercept": 0}
        dataset = Dataset()
        dataset.file_meta = FileMetaDataset()
        stored = picture.astype(np.uint16 if picture.dtype.kind == "u" else np.int16)
        dataset.set_pixel_data(stored, "MONOCHROME2", 16)
        dataset.update({k: v for k, v in (shared | own | attributes).items() if v is not None})
        datasets.append(dataset)
    return datasets


def as_enhanced(datasets):
    """One multi-frame dataset with geometry, timing and rescale only in functional groups."""
    merged, shared = Dataset(), Dataset()
    merged.file_meta = FileMetaDataset(datasets[0].file_meta)
    for element in datasets[0]:
        if element.keyword not in _CLASSIC_TO_ENHANCED or element.keyword == "ImageType":
            merged.add_new(element.tag, element.VR, element.value)
    frames = [Dataset() for _ in datasets]
    for group in dict.fromkeys(group for group, _ in _CLASSIC_TO_ENHANCED.values()):
        items = [Dataset() for _ in datasets]
        for item, dataset in zip(items, datasets, strict=True):
            for classic, (home, keyword) in _CLASSIC_TO_ENHANCED.items():
                if home == group and classic in dataset:
                    setattr(item, keyword, dataset[classic].value)
        is_shared = group != "PlanePositionSequence" and all(item == items[0] for item in items)
        for owner, item in zip([shared] if is_shared else frames, items, strict=False):
            if item:
                setattr(owner, group, [item])
    merged.SOPClassUID = uid.EnhancedMRImageStorage
    merged.NumberOfFrames = len(datasets)
    merged.SharedFunctionalGroupsSequence = [shared]
    merged.PerFrameFunctionalGroupsSequence = frames
    merged.PixelData = b"".join(dataset.PixelData for dataset in datasets)
    return merged


def save(folder, datasets):
    """Write files with no extension, numbered on from those that the folder holds."""
    folder = Path(folder)
    folder.mkdir(parents=True, exist_ok=True)
    first = len(list(folder.iterdir()))
    paths = [folder / f"IM{first + index:05}" for index in range(len(datasets))]
    for path, dataset in zip(paths, datasets, strict=True):
        dataset.save_as(path, enforce_file_format=True, overwrite=False)
    return paths


def _decimals(values):
    return [f"{value:.8f}" for value in values]
