import numpy as np
import pytest
from scipy import stats
from sklearn import metrics

from napari_plaque.evaluate import scores
from napari_plaque.evaluate.agreement import compare_pairs, icc
from napari_plaque.evaluate.counts import ConfusionCounts, Place, draw_subjects, paired_p
from napari_plaque.evaluate.tables import score_rows


def test_van_engelens_table_3_follows_from_its_table_2():
    confusion = np.array([[4.6, 0.6, 0.4], [2.5, 53.4, 7.0], [1.8, 14.2, 15.5]])
    published = {
        "sensitivity": (83, 85, 49),
        "specificity": (95, 60, 89),
        "ppv": (52, 78, 68),
        "npv": (99, 70, 79),
        "class_accuracy": (95, 76, 77),
    }
    for name, percent in published.items():
        assert 100 * scores.rates(confusion)[name] == pytest.approx(percent, abs=1)
    assert scores.accuracy(confusion) == pytest.approx(0.735)


def test_dice_kappa_and_auc_agree_with_scikit_learn():
    rng = np.random.default_rng(0)
    true = rng.choice(3, 20_000, p=(0.7, 0.2, 0.1))
    chances = np.exp(3 * (np.eye(3)[true] + rng.normal(size=(len(true), 3))))
    chances = (chances / chances.sum(axis=1, keepdims=True)).astype(np.float32)
    found = chances.argmax(axis=1)
    (confusion,) = scores.count_confusions(np.zeros_like(true), true, found, (1, 3))
    dice = metrics.f1_score(true, found, average=None)
    assert scores.rates(confusion)["dice"] == pytest.approx(dice)
    assert scores.kappa(confusion) == pytest.approx(metrics.cohen_kappa_score(true, found))
    for index, own in enumerate(chances.T):
        expected = metrics.roc_auc_score(true == index, own)
        assert scores.auc(scores.rank_counts(own, true == index)) == pytest.approx(
            expected, abs=1e-4
        )


def test_icc_of_two_of_shrout_and_fleisss_judges_follows_their_anova():
    ratings = np.array([[9, 2], [6, 1], [8, 4], [7, 1], [10, 5], [6, 2]], dtype=float)
    n, k = ratings.shape
    rows, columns = k * ratings.mean(1).var(ddof=1), n * ratings.mean(0).var(ddof=1)
    error = (ratings.var() * n * k - rows * (n - 1) - columns * (k - 1)) / ((n - 1) * (k - 1))
    expected = (rows - error) / (rows + (k - 1) * error + k * (columns - error) / n)
    assert icc(*ratings.T, np.ones(n)) == pytest.approx(expected)
    row = compare_pairs(*ratings.T, list("abcdef"))
    assert row["bias"] == pytest.approx(-31 / 6)
    assert row["upper_limit"] == pytest.approx(-31 / 6 + 1.96 * np.diff(ratings).std(ddof=1))


def test_weights_count_like_repeated_slices():
    rng = np.random.default_rng(1)
    x, y = rng.random((2, 9))
    counts = rng.integers(0, 4, 9)
    again = np.repeat(x, counts), np.repeat(y, counts)
    assert icc(x, y, counts) == pytest.approx(icc(*again, np.ones(counts.sum())))
    expected = stats.pearsonr(*again).statistic ** 2
    assert scores.area_r2(x[:, None], y[:, None], counts) == pytest.approx([expected])


def test_paired_test_agrees_with_scipy():
    first, second = np.random.default_rng(2).random((2, 12))
    assert paired_p(first, second) == pytest.approx(stats.ttest_rel(first, second).pvalue)
    assert np.isnan(paired_p(first, first))


def tally_of(confusions, subjects):
    places = [Place(name, name, "1", index, 0.25, 2.0) for index, name in enumerate(subjects)]
    return ConfusionCounts(["a", "b"], places, np.array(confusions))


def test_intervals_resample_subjects_and_not_slices():
    good, bad = [[10, 0], [0, 10]], [[0, 10], [10, 0]]
    row = next(score_rows(tally_of([good] * 50 + [bad] * 50, ["x"] * 50 + ["y"] * 50)))
    assert (row["dice_low"], row["dice"], row["dice_high"]) == (0, 0.5, 1)
    assert (draw_subjects(7).sum(axis=1) == 7).all()


def test_what_is_not_defined_is_empty():
    _, missed = score_rows(tally_of([[[5, 0], [3, 0]], [[4, 0], [2, 0]]], "xx"))
    assert missed["dice"] == 0
    assert np.isnan([missed[name] for name in ("ppv", "area_r2", "auc", "dice_low")]).all()
