"""Which file name means which format."""

from pathlib import Path

BITMAP_SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp")
OME_SUFFIXES = (".ome.tif", ".ome.tiff")
TIFF_SUFFIXES = (*OME_SUFFIXES, ".ome.btf", ".tif", ".tiff", ".btf")
TIFF_SLIDE_SUFFIXES = (".svs", ".ndpi", ".scn", ".bif", ".qptiff")
# OpenSlide reads neither of the last two, but whoever opens one is told what to do.
OPENSLIDE_SUFFIXES = (".mrxs", ".czi", ".vms", ".vmu", ".svslide", ".vsi", ".isyntax")
SLIDE_SUFFIXES = (*TIFF_SLIDE_SUFFIXES, *OPENSLIDE_SUFFIXES)
PICTURE_SUFFIXES = (*BITMAP_SUFFIXES, *TIFF_SUFFIXES, *SLIDE_SUFFIXES)
WRITABLE_SUFFIXES = (".nii.gz", ".nii", ".seg.nrrd", ".nrrd", ".mha", *OME_SUFFIXES)

# The module in this package for each suffix. Where one ends in another, the longer comes first.
FORMATS = {
    **dict.fromkeys((".nii.gz", ".nii", ".hdr.gz", ".hdr"), "volumes.nifti"),
    **dict.fromkeys((".seg.nrrd", ".nrrd", ".seg.nhdr", ".nhdr"), "volumes.nrrd"),
    **dict.fromkeys((".mha", ".mhd"), "volumes.metaimage"),
    **dict.fromkeys((".dcm", ".ima"), "dicom.volumes"),
    **dict.fromkeys((*TIFF_SUFFIXES, *TIFF_SLIDE_SUFFIXES), "volumes.tiff"),
    **dict.fromkeys(OPENSLIDE_SUFFIXES, "slides.whole_slides"),
    **dict.fromkeys(BITMAP_SUFFIXES, "slides.bitmaps"),
}


def suffix_of(path: Path) -> str:
    """The known suffix in lower case, or an empty text.

    >>> suffix_of(Path("v1.2 Wall.SEG.nrrd")), suffix_of(Path("notes.txt"))
    ('.seg.nrrd', '')
    """
    name = path.name.lower()
    return next((suffix for suffix in FORMATS if name.endswith(suffix)), "")
