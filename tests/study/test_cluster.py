"""The manual's recipe for a cluster, run on this computer's loopback address."""

import os
import re
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from napari_plaque import PlaqueError
from napari_plaque.study.workers import on_cluster

MANUAL = Path(__file__).parents[2] / "docs/batch.md"
# It takes the command's place in the recipe.
CLIENT = """
import logging, os, ssl, sys, time
import dask, distributed, psutil
from napari_plaque import PlaqueError
from napari_plaque.study.workers import on_cluster

address = sys.argv[1]
def run(work, items):
    return on_cluster(work, items, lambda item, why: why, lambda: None, address)

print(*run(abs, [-7]))
with dask.config.set({"distributed.comm.tls.client": {"cert": "other.pem", "key": "other.key"}}):
    import napari_plaque.study.workers as workers
    workers._CONNECT_SECONDS, patience = 1, workers._CONNECT_SECONDS
    try:
        print(*run(abs, [-8]))
    except PlaqueError as error:
        print(error)
    workers._CONNECT_SECONDS = patience
(scheduler,) = (one for one in psutil.Process().parent().children() if "scheduler" in one.cmdline())
try:
    results = run(time.sleep, [0.2] * 100)
    next(results)
    scheduler.kill()
    list(results)
except PlaqueError as error:
    print(error)
"""


@pytest.mark.skipif(not shutil.which("openssl") or os.name != "posix", reason="needs a Unix shell")
def test_the_recipe_admits_only_its_owner_and_a_dead_scheduler_is_named(tmp_path):
    key, job = re.findall(r"```bash\n(.*?)```", MANUAL.read_text("utf-8"), re.S)
    with socket.create_server(("127.0.0.1", 0)) as free:
        job = job.replace("$(hostname):8786", f"127.0.0.1:{free.getsockname()[1]}")
    job = job.replace("srun dask worker", "dask worker --no-nanny --host 127.0.0.1")
    job = re.sub("napari-plaque segment .* --scheduler", "python client.py 2>errors", job)
    other = (
        "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=dask -keyout other.key -out other.pem"
    )
    for name, text in {
        "cluster-key.sh": key,
        "job.sh": f"{other}\n{job}",
        "client.py": CLIENT,
    }.items():
        (tmp_path / name).write_text(text)
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    settings = os.environ | {"HOME": str(tmp_path), "PATH": path}
    with (tmp_path / "out").open("w") as out, (tmp_path / "log").open("w") as log:
        subprocess.run(["bash", "job.sh"], cwd=tmp_path, env=settings, stdout=out, stderr=log)
    owner, stranger, dead = (tmp_path / "out").read_text().splitlines()
    assert owner == "7" and "does not accept your key" in stranger and "has stopped" in dead
    assert (tmp_path / "errors").read_text() == ""
    assert not list(tmp_path.glob(".dask-key*"))


def test_a_cluster_that_asks_for_no_key_is_pointed_out(monkeypatch, caplog):
    def refuse(*arguments, **options):
        raise OSError

    monkeypatch.setattr("distributed.Client", refuse)
    for address in ("tls://node:1", "tcp://127.0.0.1:1", "tcp://node:1"):
        with pytest.raises(PlaqueError, match="No Dask scheduler"):
            list(on_cluster(abs, [1], max, int, address))
    assert [record.args for record in caplog.records] == [("tcp://node:1",)]
