"""The fields of NIfTI 1, NIfTI 2 and Analyze headers that place and scale the voxels.

nibabel knows them too, but importing it takes longer than segmenting a case.
"""

from typing import Any, TypeAlias

import numpy as np

from napari_plaque.core.arrays import Floats

Header: TypeAlias = np.ndarray[Any, np.dtype[np.void]]

# Type and offset in NIfTI 1, then in NIfTI 2. Analyze shares the former up to `scl_slope`.
_FIELDS = {
    "sizeof_hdr": (("i4", 0), ("i4", 0)),
    "dim": (("(8,)i2", 40), ("(8,)i8", 16)),
    "datatype": (("i2", 70), ("i2", 12)),
    "bitpix": (("i2", 72), ("i2", 14)),
    "pixdim": (("(8,)f4", 76), ("(8,)f8", 104)),
    "vox_offset": (("f4", 108), ("i8", 168)),
    "scl_slope": (("f4", 112), ("f8", 176)),
    "scl_inter": (("f4", 116), ("f8", 184)),
    "xyzt_units": (("u1", 123), ("i4", 500)),
    "descrip": (("S80", 148), ("S80", 240)),
    "qform_code": (("i2", 252), ("i4", 344)),
    "sform_code": (("i2", 254), ("i4", 348)),
    "quatern": (("(3,)f4", 256), ("(3,)f8", 352)),
    "qoffset": (("(3,)f4", 268), ("(3,)f8", 376)),
    "srow": (("(3,4)f4", 280), ("(3,4)f8", 400)),
    "magic": (("S4", 344), ("S8", 4)),
}
HEADER_BYTES = (348, 540)
_MAGIC = (b"n+1\0", b"n+2\0\r\n\x1a\n")
# Four bytes after the header say whether extensions follow.
EXTENSION_FLAG_BYTES = 4
_NIFTI1_LONGEST_AXIS = 32767
_MM, _SCANNER = 2, 1
DATA_TYPES = {
    2: "u1",
    4: "i2",
    8: "i4",
    16: "f4",
    64: "f8",
    256: "i1",
    512: "u2",
    768: "u4",
    1024: "i8",
    1280: "u8",
    32: "c8",
    1792: "c16",
    128: "V3",
    2304: "V4",
}


def parse_header(block: bytes) -> Header:
    for version, size in enumerate(HEADER_BYTES):
        for order in "<>":
            if np.frombuffer(block, f"{order}i4", 1)[0] == size:
                return np.frombuffer(block, _layout(version, order), 1).reshape(())
    raise ValueError("no NIfTI or Analyze header")


def is_analyze(header: Header) -> bool:
    return header["magic"].item()[:3] not in (b"n+1", b"ni1", b"n+2", b"ni2")


def new_header(sizes: tuple[int, ...], dtype: np.dtype[Any], affine: Floats) -> Header:
    """For little-endian voxels that `affine` (3 × 4) takes to RAS mm."""
    version = int(max(sizes) > _NIFTI1_LONGEST_AXIS)
    header = np.zeros((), _layout(version, "<"))
    spacing = np.linalg.norm(affine[:, :3], axis=0)
    handedness = np.sign(np.linalg.det(affine[:, :3]))
    values = {
        "sizeof_hdr": header.itemsize,
        "magic": _MAGIC[version],
        "dim": [3, *sizes, 1, 1, 1, 1],
        "datatype": next(code for code, name in DATA_TYPES.items() if name == dtype.str[1:]),
        "bitpix": 8 * dtype.itemsize,
        "pixdim": [handedness, *spacing, 1, 1, 1, 1],
        "vox_offset": header.itemsize + EXTENSION_FLAG_BYTES,
        "scl_slope": 1,
        "xyzt_units": _MM,
        "sform_code": _SCANNER,
        "srow": affine,
        # ITK refuses a sheared sform unless there is a qform, the nearest rigid one, beside it.
        "qform_code": _SCANNER,
        "quatern": _nearest_quaternion(affine[:, :3] / spacing * (1, 1, handedness)),
        "qoffset": affine[:, 3],
    }
    for name, value in values.items():
        header[name] = value
    return header


def qform(header: Header) -> Floats:
    """The 3 × 4 affine that the quaternion fields stand for."""
    axis = header["quatern"].astype(float)
    rest = 1 - axis @ axis
    if rest < -1e-4:
        raise ValueError("no unit quaternion")
    # Half a turn has a real part of 0, and the root would magnify what rounding left of it.
    real = np.sqrt(rest) if rest > 3 * np.finfo(header["quatern"].dtype).eps else 0.0
    cross = np.cross(np.eye(3), axis)
    rotation = np.eye(3) + 2 * (real * cross + cross @ cross) / (real**2 + axis @ axis)
    spacing = np.abs(header["pixdim"][1:4]) * (1, 1, -1 if header["pixdim"][0] < 0 else 1)
    return np.column_stack([rotation * spacing, header["qoffset"]])


def _nearest_quaternion(matrix: Floats) -> Floats:
    """The imaginary part for the rotation nearest to `matrix` (Davenport's eigenvector)."""
    trace, skew = np.trace(matrix), (matrix - matrix.T)[[2, 0, 1], [1, 2, 0]]
    gain = np.block([[trace, skew], [skew[:, None], matrix + matrix.T - trace * np.eye(3)]])
    best = np.linalg.eigh(gain).eigenvectors[:, -1]
    return np.asarray((best[1:] if best[0] >= 0 else -best[1:]) + 0.0)


def _layout(version: int, order: str) -> np.dtype[np.void]:
    formats, offsets = zip(*(both[version] for both in _FIELDS.values()), strict=True)
    size = HEADER_BYTES[version]
    fields: Any = {"names": [*_FIELDS], "formats": formats, "offsets": offsets, "itemsize": size}
    layout: np.dtype[np.void] = np.dtype(fields)
    return layout.newbyteorder("<" if order == "<" else ">")
