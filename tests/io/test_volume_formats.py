"""NIfTI, NRRD and MetaImage against nibabel and SimpleITK."""

import bz2
import gzip
import re
import subprocess
import sys
import zlib
from dataclasses import replace
from datetime import date

import nibabel
import numpy as np
import pytest
import SimpleITK as sitk
from hypothesis import given
from hypothesis import strategies as st

from napari_plaque.core.errors import Cancelled, PlaqueError
from napari_plaque.core.grid import Grid
from napari_plaque.core.orientation import reorder
from napari_plaque.core.progress import Progress
from napari_plaque.core.volume import Volume
from napari_plaque.io.volumes import (
    WRITABLE_SUFFIXES,
    UnknownPixelSize,
    list_volumes,
    read_labels,
    read_volume,
    volume_files,
    volume_name,
    write_volume,
)
from tests.geometry import AXIS_ORDERS, oblique_grid, stored_as
from tests.io.oracles import assert_same, from_itk, nifti_affine, noise, to_itk

ITK_SUFFIXES = [".nii", ".nii.gz", ".nrrd", ".mha"]


@pytest.mark.parametrize("suffix", ITK_SUFFIXES)
def test_itk_and_we_read_each_other_in_every_axis_order(tmp_path, suffix):
    path = tmp_path / f"image{suffix}"
    for order, flips in AXIS_ORDERS:
        volume = stored_as(noise(), order, flips)
        write_volume(volume, path)
        assert_same(from_itk(path), volume)
        sitk.WriteImage(to_itk(volume), path, useCompression=flips[0])
        assert_same(read_volume(path), volume)


@pytest.mark.parametrize("suffix", WRITABLE_SUFFIXES)
@given(
    dtype=st.sampled_from(["u1", "i1", "i2", ">i2", "u2", "u4", "i8", "f2", "f4", ">f8", "?"]),
    shape=st.tuples(*[st.integers(1, 4)] * 3),
    anatomical=st.booleans(),
)
def test_round_trip(tmp_path_factory, suffix, dtype, shape, anatomical):
    path = tmp_path_factory.getbasetemp() / f"côté gauche{suffix.upper()}"
    volume = noise(replace(oblique_grid(shape), anatomical=anatomical), dtype)
    write_volume(volume, path)
    back = read_volume(path)
    assert_same(back, volume)
    assert back.data.dtype.isnative
    assert back.data.flags.writeable
    assert volume_name(path) == "côté gauche"


@pytest.mark.parametrize("suffix", WRITABLE_SUFFIXES)
def test_equal_input_gives_equal_content(tmp_path, suffix):
    volumes = [noise(oblique_grid((8, 128, 128))) for _ in range(4)]
    for index, volume in enumerate(volumes):
        write_volume(volume, tmp_path / f"{index}{suffix}")
    # Deflate can pack equal content differently, so it is unpacked, and its packed size left out.
    contents = set()
    for path in tmp_path.iterdir():
        content = path.read_bytes()
        if found := re.search(rb"\A\x1f\x8b|(?<=\n\n)\x1f\x8b|(?<=LOCAL\n)", content):
            head, packed = content[: found.start()], content[found.start() :]
            # A gzip stream begins with its flags and its time.
            start = packed[:8] if found[0] else b""
            head = re.sub(rb"CompressedDataSize = \d+", b"", head)
            content = head + start + zlib.decompress(packed, 47)
        assert bool(found) == (suffix in (".nii.gz", ".seg.nrrd", ".nrrd", ".mha"))
        assert str(date.today().year).encode() + b"-" not in content[:400] or "tif" in suffix
        contents.add(content)
    assert len(contents) == 1


@pytest.mark.parametrize("suffix", WRITABLE_SUFFIXES)
@pytest.mark.parametrize("kept", [0, 0.02, 0.5, 0.9])
def test_cut_file_is_named_quietly(tmp_path, capfd, suffix, kept):
    path = tmp_path / f"cut{suffix}"
    write_volume(noise(), path)
    path.write_bytes(path.read_bytes()[: int(kept * path.stat().st_size)])
    with pytest.raises(PlaqueError, match=r"cut\..* cut short"):
        read_volume(path)
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("suffix", [".nii.gz", ".nrrd", ".mha"])
def test_flipped_bit_in_compressed_voxels_is_noticed(tmp_path, suffix):
    path = tmp_path / f"bad{suffix}"
    write_volume(noise(dtype="u1"), path)
    original = path.read_bytes()
    for place in range(100, 400, 5):
        content = bytearray(original)
        content[-place] ^= 1
        path.write_bytes(content)
        with pytest.raises(PlaqueError, match="damaged"):
            read_volume(path)


@pytest.mark.parametrize("suffix", ITK_SUFFIXES)
def test_sheared_grid_comes_back_whole_and_overlays_in_itk(tmp_path, suffix):
    shear = np.eye(4)
    shear[0, 2] = 0.004
    volume = noise(oblique_grid().moved(shear))
    path = tmp_path / f"sheared{suffix}"
    write_volume(volume, path)
    assert_same(read_volume(path), volume)
    corners = volume.grid.corners
    drift = from_itk(path).grid.map_indices_to_patient(corners)
    assert np.abs(drift - volume.grid.map_indices_to_patient(corners)).max() < 0.05


@pytest.mark.parametrize("kind", [nibabel.Nifti1Image, nibabel.Nifti2Image, nibabel.Nifti1Pair])
def test_scaled_nifti_with_sheared_sform(tmp_path, kind):
    shear = np.eye(4)
    shear[1, 2] = 0.01
    volume = noise(oblique_grid().moved(shear))
    image = kind(volume.data.T, nifti_affine(volume.grid))
    image.header.set_slope_inter(0.5, -3)
    path = tmp_path / ("a.hdr" if kind is nibabel.Nifti1Pair else "a.nii.gz")
    nibabel.save(image, path)
    assert_same(read_volume(path), replace(volume, data=volume.data * 0.5 - 3))
    assert set(volume_files(path)) == set(tmp_path.iterdir())


@pytest.mark.parametrize(("unit", "per_mm"), [("meter", 1e-3), ("micron", 1e3), ("unknown", 1)])
def test_nifti_units(tmp_path, unit, per_mm):
    volume = noise()
    image = nibabel.Nifti1Image(volume.data.T, None)
    image.set_qform(np.diag([per_mm] * 3 + [1]) @ nifti_affine(volume.grid), 1)
    image.header.set_xyzt_units(unit, "sec")
    nibabel.save(image, tmp_path / "a.nii")
    assert_same(read_volume(tmp_path / "a.nii"), volume)


@pytest.mark.parametrize("kind", [nibabel.Nifti1Pair, nibabel.AnalyzeImage])
def test_header_without_orientation_has_no_sides(tmp_path, kind):
    volume = noise(Grid.axial((3, 4, 5), (2, 0.6, 0.3), anatomical=False))
    image = kind(volume.data.T, None)
    image.header.set_zooms((0.3, 0.6, 2))
    nibabel.save(image, tmp_path / "a.hdr")
    path = (tmp_path / "a.hdr").rename(tmp_path / "A.HDR")
    assert_same(read_volume(path), volume)
    (tmp_path / "a.img").unlink()
    with pytest.raises(PlaqueError, match=r"needs a\.img"):
        read_volume(path)


@pytest.mark.parametrize("suffix", ITK_SUFFIXES)
@pytest.mark.parametrize("join", [sitk.JoinSeries, sitk.Compose])
def test_several_volumes_are_listed_and_chosen(tmp_path, suffix, join):
    volumes = [noise(seed=seed) for seed in range(3)]
    path = tmp_path / f"echoes{suffix}"
    sitk.WriteImage(join([to_itk(volume) for volume in volumes]), path)
    for entry, volume in zip(list_volumes(path), volumes, strict=True):
        np.testing.assert_array_equal(read_volume(path, entry.key).data, volume.data)
        assert entry.grid.matches(volume.grid)
    with pytest.raises(PlaqueError, match=r"(?s)holds 3 volumes.*3: 24 × 20 × 6"):
        read_volume(path)
    with pytest.raises(PlaqueError, match="no series 4"):
        read_volume(path, "4")


@pytest.mark.parametrize("suffix", [*ITK_SUFFIXES, ".mhd", ".nhdr"])
def test_flat_file_keeps_the_area_of_a_circle(tmp_path, suffix):
    rows, columns = np.indices((60, 120))
    image = sitk.GetImageFromArray(np.uint8(np.hypot(rows * 0.6 - 18, columns * 0.3 - 18) < 12.1))
    image.SetSpacing((0.3, 0.6))
    sitk.WriteImage(image, path := tmp_path / f"a{suffix}")
    volume = read_volume(path)
    assert volume.data.shape == (1, 60, 120)
    assert volume.grid.spacing[1:] == pytest.approx((0.6, 0.3))
    assert volume.data.sum() * volume.grid.pixel_area == pytest.approx(np.pi * 12.1**2, rel=0.01)
    assert set(volume_files(path)) == set(tmp_path.iterdir())


def nrrd_file(folder, fields, body=bytes(range(24)), encoding="raw"):
    head = f"NRRD0004\ntype: uchar\ndimension: 3\nsizes: 4 3 2\nencoding: {encoding}\n{fields}\n\n"
    (folder / "a.nrrd").write_bytes(head.encode() + body)
    return folder / "a.nrrd"


@pytest.mark.parametrize(
    ("fields", "signs", "anatomical"),
    [
        ("space: RAS", (-1, -1, 1), True),
        ("space: left-anterior-superior", (1, -1, 1), True),
        ("space: scanner-xyz", (1, 1, 1), False),
        ("space: 3D-right-handed", (1, 1, 1), False),
        ('space dimension: 3\nspace units: "microns" "um" "µm"', (1e-3,) * 3, False),
    ],
)
def test_nrrd_spaces_and_units(tmp_path, fields, signs, anatomical):
    geometry = "space directions: (1, 0, 0) (0,2,0) (0,0,3)\nspace origin: (10,20,30)"
    grid = read_volume(nrrd_file(tmp_path, f"{fields}\n{geometry}")).grid
    assert grid.map_indices_to_patient([1, 1, 1]) == pytest.approx(np.multiply(signs, (11, 22, 33)))
    assert grid.anatomical == anatomical


@pytest.mark.parametrize(
    ("encoding", "fields", "body"),
    [
        ("bz2", "", bz2.compress(bytes(range(24)))),
        (
            "gz",
            "\nline skip: 1\nbyte skip: 2",
            b"title\n" + gzip.compress(b"ab" + bytes(range(24))),
        ),
        ("raw", "\nbyte skip: -1", b"junk" + bytes(range(24))),
        ("ascii", "", " ".join(map(str, range(24))).encode()),
    ],
    ids=["bz2", "skips", "end", "text"],
)
def test_nrrd_encodings(tmp_path, encoding, fields, body):
    volume = read_volume(nrrd_file(tmp_path, "spacings: 1 2 3" + fields, body, encoding))
    assert volume.data.ravel().tolist() == list(range(24))
    assert volume.grid.spacing.tolist() == [3, 2, 1]


def test_missing_voxel_size_is_asked_for(tmp_path, capfd):
    header = nibabel.Nifti1Header()
    header.set_data_shape((4, 3, 2))
    header["pixdim"] = 0
    (tmp_path / "a.nii").write_bytes(header.binaryblock + bytes(100))
    head = b"NDims = 3\nDimSize = 4 3 2\nElementType = MET_UCHAR\nElementDataFile = LOCAL\n"
    (tmp_path / "a.mha").write_bytes(head + bytes(24))
    nrrd_file(tmp_path, "kinds: domain domain domain")
    for path in tmp_path.iterdir():
        with pytest.raises(UnknownPixelSize, match=path.name):
            read_volume(path)
        with pytest.raises(PlaqueError, match="above 0"):
            read_volume(path, spacing=(1, 0, 1))
        grid = read_volume(path, spacing=(3, 2, 1)).grid
        assert (grid.spacing.tolist(), grid.anatomical) == ([3, 2, 1], False)
    assert capfd.readouterr() == ("", "")


def test_huge_header_is_refused_before_reading(tmp_path):
    header = nibabel.Nifti1Header()
    header.set_data_shape((30000, 30000, 30000))
    (tmp_path / "a.nii").write_bytes(header.binaryblock)
    with pytest.raises(PlaqueError, match="at most 4,000,000,000"):
        read_volume(tmp_path / "a.nii")


def test_mask_as_flipped_floats_equals_the_clean_mask(tmp_path):
    clean = noise(dtype="u1")
    nudge = np.eye(4)
    nudge[:3, 3] = 1e-5
    odd = Volume(clean.data.astype("f4"), clean.grid.moved(nudge))
    write_volume(stored_as(odd, (2, 0, 1), (True, False, True)), tmp_path / "a.nii")
    labels, names = read_labels(tmp_path / "a.nii")
    assert_same(reorder(labels, clean.grid.directions), clean)
    assert (labels.data.dtype, names) == (np.uint8, {})


@pytest.mark.parametrize("value", [0.5, np.nan, np.inf, -1, 256])
def test_other_values_are_no_labels(tmp_path, value):
    volume = noise(dtype="f4")
    volume.data[0, 0, 0] = value
    write_volume(volume, tmp_path / "a.nii")
    with pytest.raises(PlaqueError, match=r"a\.nii: labels must"):
        read_labels(tmp_path / "a.nii")


def test_cancelled_write_keeps_the_old_file(tmp_path):
    write_volume(noise(), path := tmp_path / "a.nii.gz")
    stop = Progress(is_cancelled=lambda: True)
    with pytest.raises(Cancelled):
        write_volume(noise(seed=1), path, stop)
    with pytest.raises(Cancelled):
        read_volume(path, progress=stop)
    assert_same(read_volume(path), noise())
    assert list(tmp_path.iterdir()) == [path]


def test_names_that_are_no_volumes(tmp_path):
    names = ["._T1.nii", "T1.raw", "T1.img", "T1.json", "case.toml"]
    assert [volume_name(tmp_path / name) for name in names] == [None] * 5
    assert volume_name(tmp_path) == tmp_path.name
    with pytest.raises(PlaqueError, match="does not exist"):
        read_volume(tmp_path / "T1.nii")
    with pytest.raises(PlaqueError, match=r"end its name with one of \.nii\.gz"):
        write_volume(noise(), tmp_path / "T1.png")


def test_nifti_loads_no_other_library(tmp_path):
    write_volume(noise(), path := tmp_path / "a.nii")
    script = (
        "import pathlib, sys; from napari_plaque.io.volumes import read_volume;"
        "read_volume(pathlib.Path(sys.argv[1]));"
        "print({'SimpleITK', 'tifffile', 'dask', 'zarr'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script, path]).strip() == b"set()"
