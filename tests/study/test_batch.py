import gzip
import os
import shutil
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import dask
import psutil
import pytest
from distributed import LocalCluster, Security

from napari_plaque import Cancelled, Case, PlaqueError, Progress, find_cases
from napari_plaque.store import results
from napari_plaque.store.freshness import stale_reasons
from napari_plaque.study.batch import Status, run_batch
from napari_plaque.study.segmenting import segment, segment_study
from tests.small_study import run_command, small_model, write_study


@pytest.fixture
def study(tmp_path):
    return write_study(tmp_path / "study", 3)


@pytest.fixture
def cases(tmp_path):
    for name in "abcd":
        (tmp_path / name).mkdir()
    return [Case(tmp_path / name) for name in "abcd"]


def states(outcomes):
    return {each.case.name: str(each.status) for each in outcomes}


def redone(study, **options):
    return [
        name for name, state in states(segment_study(study, **options)).items() if state == "done"
    ]


def label_files(folder):
    return [gzip.decompress(path.read_bytes()) for path in sorted(folder.glob("*/*.nii.gz"))]


def segment_and_die_once(marker):
    """The first process to finish s2's labels dies before its results are complete."""

    # Local, so that it is sent whole to workers that cannot import this module.
    def job(case, *, progress):
        def die(fraction, text):
            if (
                case.name == "s2"
                and (case.results / "tissue.nii.gz").exists()
                and not marker.exists()
            ):
                marker.touch()
                psutil.Process().kill()

        segment(case, progress=Progress(die))

    return job


def test_serial_processes_and_cluster_agree_and_outlive_a_killed_worker(study, tmp_path):
    assert redone(study, out=tmp_path / "serial") == ["s1", "s2", "s3"]
    expected = label_files(tmp_path / "serial")
    assert len(expected) > 9

    def check(name, **where):
        marker, cases = tmp_path / f"{name}.died", find_cases(study, tmp_path / name)
        outcomes = list(run_batch(segment_and_die_once(marker), cases, **where))
        assert marker.exists()
        assert [each.status for each in outcomes] == [Status.DONE] * 3
        assert label_files(tmp_path / name) == expected

    check("processes", jobs=2)
    key = Security.temporary()
    own = {
        "ca-file": key.tls_ca_file,
        "client": {"cert": key.tls_client_cert, "key": key.tls_client_key},
    }
    place = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "security": key}
    with (
        dask.config.set({f"distributed.comm.tls.{name}": value for name, value in own.items()}),
        LocalCluster(n_workers=2, threads_per_worker=1, **place) as cluster,
    ):
        check("cluster", scheduler=cluster.scheduler_address)
        shutil.rmtree(tmp_path / "cluster" / "s1")
        assert redone(study, out=tmp_path / "cluster", scheduler=cluster.scheduler_address) == [
            "s1"
        ]
        assert label_files(tmp_path / "cluster") == expected


def test_only_what_changed_is_redone(study):
    assert len(redone(study)) == 3
    assert redone(study) == []
    (study / "s1/results/confidence.nii.gz").unlink()
    shutil.copy(study / "s2/TOF.nii.gz", study / "s2/T2.nii.gz")
    assert [stale_reasons(case) for case in find_cases(study)] == [["results"], ["inputs"], []]
    assert redone(study) == ["s1", "s2"]
    (study / "s3/case.toml").write_text("learn_from_corrections = false")
    assert redone(study) == ["s3"]
    assert redone(study.rename(study.with_name("moved"))) == []
    assert len(redone(study.with_name("moved"), force=True)) == 3
    assert len(redone(study.with_name("moved"), model=small_model("lda"))) == 3


def test_an_interrupted_run_resumes_at_the_case_that_it_was_writing(study, monkeypatch):
    def interrupt(path, *rest, write=results.write_table):
        if "s2" in path.parts:
            path.with_name(f".0123abcd.{path.name}").touch()
            raise KeyboardInterrupt
        write(path, *rest)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(results, "write_table", interrupt)
        redone(study)
    assert redone(study) == ["s2", "s3"]
    assert not list(study.glob("*/results/.*"))


def test_the_command_carries_on_past_a_bad_case_and_names_it(study, capsys):
    (study / "s2/T1.nii.gz").write_bytes(b"half a file")
    assert run_command("segment", study) == 2
    out, err = capsys.readouterr()
    assert out.endswith("3 cases: 2 done, 1 failed.\n")
    assert "T1.nii.gz is cut short" in err and err.endswith("These cases failed: s2.\n")
    assert run_command("segment", study / "s1") == 0
    assert "up to date" in capsys.readouterr().out


@pytest.mark.parametrize("jobs", [1, 2])
def test_every_kind_of_failure_costs_only_its_case(cases, jobs):
    def job(case, *, progress):
        if case.name == "a":
            raise PlaqueError("No wall.")
        if case.name == "b" and jobs > 1:
            os._exit(1)
        return 1 / (case.name != "c")

    # From a thread, as a window runs it.
    with ThreadPoolExecutor(1) as thread:
        outcomes = thread.submit(list, run_batch(job, cases, jobs=jobs)).result()
    reasons = {each.case.name: each.reason for each in outcomes}
    assert len(outcomes) == 4 and reasons["d"] == ""
    assert reasons["a"] == "a: No wall."
    assert ("worker died" in reasons["b"]) == (jobs > 1)
    assert "ZeroDivisionError" in reasons["c"]


def test_workers_share_the_cores_and_stop_when_cancelled(cases, monkeypatch):
    monkeypatch.delenv("OPENBLAS_NUM_THREADS", raising=False)
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)

    def job(case, *, progress):
        from threadpoolctl import threadpool_info

        if case.name != "a":
            threading.Event().wait(100)
        return os.getpid(), max((pool["num_threads"] for pool in threadpool_info()), default=1)

    seen = []
    with pytest.raises(Cancelled):
        for outcome in run_batch(
            job, cases, jobs=2, progress=Progress(is_cancelled=lambda: bool(seen))
        ):
            seen.append(outcome.value)
    ((pid, threads),) = seen
    assert threads <= max(1, os.cpu_count() // 2)
    assert not psutil.pid_exists(pid)


def test_progress_rises_to_the_end(cases):
    fractions = []
    progress = Progress(lambda fraction, text: fractions.append(fraction))
    list(run_batch(lambda case, progress: progress.report(0.5), cases, progress=progress))
    assert fractions == sorted(fractions) and 0.125 in fractions and fractions[-1] == 1


def test_bad_options_are_refused(cases, monkeypatch):
    run = partial(run_batch, lambda case, progress: 0, cases)
    monkeypatch.setitem(sys.modules, "distributed", None)
    for options, words in [
        ({"jobs": 0}, "1 or more"),
        ({"jobs": 2, "scheduler": "unused"}, "not both"),
        ({"scheduler": "unused"}, r"\[cluster\]"),
    ]:
        with pytest.raises(PlaqueError, match=words):
            list(run(**options))
