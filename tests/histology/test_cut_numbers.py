import pytest

from napari_plaque import PlaqueError
from napari_plaque.study.histology.cut_numbers import cut_positions, cutting_order

TIMES = [("14", "31", "07"), ("14", "35", "20"), ("14", "42", "55")]
STAMPS = [
    " - 2023-05-12 {}.{}.{}",
    "_2023-05-12_{}_{}",
    "_20230512_{}{}{}",
    "_20230512{}{}{}",
    "_20230512T{}{}",
    "_230512_{}{}",
    "_12.05.2023 {}-{}",
    " {}h{}",
    "_{}.{}",
    "_{}-{}-{}",
    "_{}{}{}",
    " 2.{1} PM",
    "_{}{}",
    "_{}_{}",
]


def positions(names):
    return list(cut_positions(sorted(names, key=cutting_order), 1, {}).values())


@pytest.mark.parametrize("stamp", STAMPS)
def test_the_time_of_scanning_is_no_cut(stamp):
    def named(*starts):
        return [start + stamp.format(*time) for start, time in zip(starts, TIMES, strict=True)]

    assert positions(named("P7_3", "P7_5", "P7_10")) == [3, 5, 10]
    assert positions(named("P7_A", "P7_B", "P7_C")) == [0, 1, 2]
    if stamp in STAMPS[-2:]:
        with pytest.raises(PlaqueError, match="could be the time of scanning"):
            positions(named("HE", "HE", "HE"))
    else:
        assert positions(named("HE", "HE", "HE")) == [0, 1, 2]


@pytest.mark.parametrize(
    "form",
    [
        "{:02}",
        "p07_{:02}",
        "case_07_{:02}",
        "S_07_01_{:02}",
        "sec_{:04}",
        "2023-05-12_{:02}",
        "cut{} HE",
    ],
)
def test_other_numbers_count_cuts(form):
    assert positions([form.format(cut) for cut in (9, 10, 12)]) == [9, 10, 12]


def test_cuts_outrank_the_order_of_scanning():
    names = ["2023-05-12 14.40.00 cut1", "2023-05-12 14.20.00 cut3"]
    assert sorted(names, key=cutting_order) == names
    assert positions(names) == [1, 3]


@pytest.mark.parametrize("form", ["HE_14_{}", "scan 09-{}", "EvG_14{}", "P7_HE_14_{}"])
def test_slides_scanned_a_minute_apart_are_no_cuts(form):
    assert positions([form.format(minute) for minute in (35, 36, 37)]) == [0, 1, 2]
    with pytest.raises(PlaqueError, match="could be the time of scanning"):
        positions([form.format(minute) for minute in (35, 36, 38)])
