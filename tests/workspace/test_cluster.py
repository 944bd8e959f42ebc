"""The same block tasks on a real Dask cluster, bound to loopback."""

import dataclasses
import json
import os
import signal
import sys

import numpy as np
import pytest
from distributed import Client, LocalCluster

from tb_ckpt_plugin import CheckpointError, compare, open_checkpoint, summarize
from tb_ckpt_plugin.analysis.tensor.summaries import Summarize
from tb_ckpt_plugin.cli.main import main
from tb_ckpt_plugin.workspace.disk_cache import DiskCache
from tb_ckpt_plugin.workspace.engine import Engine
from tests.support.bundles import normal, opened, save_sparse
from tests.support.derived import save_qlora
from tests.support.tensorboard import serve

OPTIONS = {
    "host": "127.0.0.1",
    "dashboard_address": None,
    "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"},
}


@pytest.fixture(scope="module")
def cluster():
    with LocalCluster(n_workers=2, threads_per_worker=1, **OPTIONS) as running:
        yield running


def test_the_command_gets_the_same_results_without_reading_values(
    cluster, tmp_path, capsys, local_reads
):
    a, b = (
        opened(tmp_path / f"c-{i}", {"w": normal(3000, 2000, seed=i), "b": normal(5)})
        for i in (1, 2)
    )
    local_reads.clear()
    assert main(["diff", a.path, b.path, "--json", "--scheduler", cluster.scheduler_address]) == 1
    assert sum(local_reads) < 10_000
    rows = json.loads(capsys.readouterr().out)["rows"]
    assert [(r["status"], r["rel_l2"], r["cosine"]) for r in rows] == [
        (r.status, r.rel_l2, r.cosine) for r in compare(a, b).rows
    ]


def test_derived_weights_are_computed_by_the_workers(cluster, tmp_path, capsys, local_reads):
    save_qlora(tmp_path)
    merged, lora, packed = (str(tmp_path / name) for name in ("merged", "lora", "packed"))
    flags = ["--merge", packed, "--max-rel", "1e-6", "--scheduler", cluster.scheduler_address]
    assert main(["diff", merged, lora, *flags]) == 0
    assert "The base: Dequantised 1 weight" in capsys.readouterr().out
    assert sum(local_reads) < 50_000


def test_tensorboard_scans_on_the_cluster(cluster, tmp_path):
    variable = opened(tmp_path / "c-1", {"w": normal(300, 200)})["w"]
    before = cluster.scheduler.n_tasks
    with serve(
        "--logdir", tmp_path, "--checkpoints_scheduler", cluster.scheduler_address
    ) as server:
        summary = server.get("summary", run=".", checkpoint="c-1", variable="w")["summary"]
    assert summary["std"] == summarize(variable).std
    assert cluster.scheduler.n_tasks > before


def test_a_worker_killed_in_the_middle_loses_nothing(cluster, tmp_path):
    prefix = save_sparse(tmp_path / "c", (1 << 15, 1 << 13))
    with open(f"{prefix}.data-00000-of-00001", "r+b") as file:
        for block in range(128):
            file.seek(block << 23)
            file.write(normal(100, seed=block).tobytes())
    with Client(cluster, set_as_default=False) as client:
        victims = list(client.run(os.getpid).values())[:1]

    def kill_one(share):
        while victims:
            assert share < 1
            os.kill(victims.pop(), signal.SIGKILL)

    engine = Engine(cluster.scheduler_address, DiskCache(tmp_path / "cache"))
    summary = engine.scanner(kill_one).one(Summarize(open_checkpoint(prefix)["w"].tensor))
    engine.close()
    assert not victims
    assert summary == summarize(open_checkpoint(prefix)["w"])


def test_a_worker_that_cannot_do_the_work_is_a_clear_error(cluster, tmp_path):
    variable = opened(tmp_path / "c", {"w": normal(3)})["w"]
    broken = dataclasses.replace(variable.tensor, offset="not a number")
    engine = Engine(cluster.scheduler_address, DiskCache(tmp_path / "cache"))
    with pytest.raises(CheckpointError, match="the cluster could not run the scan"):
        engine.scanner().one(Summarize(broken))
    engine.close()


def test_without_dask_the_message_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(CheckpointError, match="pip install distributed"):
        Engine("tcp://127.0.0.1:1").scanner()


@pytest.mark.parametrize("is_late", [False, True], ids=["before the scan", "joining later"])
def test_a_worker_of_another_version_is_refused(cluster, tmp_path, is_late):
    measure = Summarize(opened(tmp_path / "c", {"w": normal(3)})["w"].tensor)
    engine = Engine(cluster.scheduler_address, DiskCache(tmp_path / "cache"))
    early = engine.scanner() if is_late else None
    with Client(cluster, set_as_default=False) as client:
        client.wait_for_workers(2)
        change = "from tb_ckpt_plugin.scan.versions import versions; versions()['NumPy'] = {!r}"
        client.run(exec, change.format("0.1"))
        try:
            with pytest.raises(CheckpointError, match=r"worker has another version of NumPy: 0\.1"):
                early.one(measure) if early else engine.scanner()
        finally:
            client.run(exec, change.format(np.__version__))
            engine.close()
    assert not (tmp_path / "cache").exists()


def test_a_scheduler_without_workers_is_a_clear_error(tmp_path):
    with LocalCluster(n_workers=0, **OPTIONS) as empty:
        engine = Engine(empty.scheduler_address, DiskCache(tmp_path / "cache"))
        with pytest.raises(CheckpointError, match="has no workers"):
            engine.scanner()
        engine.close()
