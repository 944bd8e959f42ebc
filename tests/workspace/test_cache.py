"""The disk cache may cost time, but never an answer."""

import os
import sqlite3
import subprocess
import sys

import numpy as np
import pytest

from tb_ckpt_plugin import find_runs, open_checkpoint, summarize
from tb_ckpt_plugin.analysis.tensor.differences import Differ
from tb_ckpt_plugin.analysis.tensor.distributions import distribution
from tb_ckpt_plugin.analysis.tensor.summaries import Summarize
from tb_ckpt_plugin.questions.history import HistoryRequest, read
from tb_ckpt_plugin.scan.versions import versions
from tb_ckpt_plugin.workspace.catalog import Run
from tb_ckpt_plugin.workspace.disk_cache import DiskCache, key_for
from tb_ckpt_plugin.workspace.engine import Engine
from tests.support.bundles import flip, normal, save


@pytest.fixture
def prefix(tmp_path):
    a = normal(50, 40)
    a[3, 4] = float("nan")
    return save(tmp_path / "c", {"a": a, "b": normal(50, 40, seed=1)})


def answers(prefix, path):
    """As a process that has just started would get them."""
    checkpoint, scanner = open_checkpoint(prefix), Engine(cache=DiskCache(path)).scanner()
    return distribution(checkpoint["a"].tensor, scanner), scanner.one(
        Differ(checkpoint["a"].tensor, checkpoint["b"].tensor)
    )


def test_a_restart_reads_no_values(prefix, tmp_path, local_reads):
    first = answers(prefix, tmp_path / "cache")
    local_reads.clear()
    assert answers(prefix, tmp_path / "cache") == first
    assert sum(local_reads) == os.path.getsize(f"{prefix}.index")


def test_a_history_seen_before_opens_no_checkpoint(tmp_path, local_reads):
    for step in (1, 2, 3):
        save(
            tmp_path / f"c-{step}",
            {"w": normal(step // 3 + 2, seed=step), "b": [np.nan] if step > 1 else [1.0]},
        )
    run, engine = (
        Run(".", find_runs(tmp_path)["."], {}),
        Engine(cache=DiskCache(tmp_path / "cache")),
    )
    first = read(run, HistoryRequest(), engine.scanner(), None)
    local_reads.clear()
    again = read(run, HistoryRequest(), engine.scanner(), None)
    assert local_reads == []
    assert again.evidence.tables[0].cells.tobytes() == first.evidence.tables[0].cells.tobytes()
    assert [f.message for f in again.findings] == [f.message for f in first.findings]
    assert [f.kind for f in again.findings] == ["non_finite", "shape_changed"]


def test_a_rewritten_file_is_read_again_even_with_its_old_date(prefix, tmp_path):
    data = f"{prefix}.data-00000-of-00001"
    answers(prefix, tmp_path / "cache")
    before = os.stat(data)
    save(prefix, {"a": normal(50, 40, seed=2), "b": normal(50, 40, seed=1)})
    os.utime(data, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert answers(prefix, tmp_path / "cache")[0].summary == summarize(open_checkpoint(prefix)["a"])


@pytest.mark.parametrize("component", ["tb-ckpt-plugin", "NumPy", "ml_dtypes", "kernel"])
def test_another_version_has_other_keys(monkeypatch, component):
    before = key_for("x")
    assert versions()[component]
    monkeypatch.setitem(versions(), component, "another")
    assert key_for("x") != before


def test_a_corrupt_cache(prefix, tmp_path):
    path = tmp_path / "cache"
    right = answers(prefix, path)
    sound = path.read_bytes()
    for position in [i for i, byte in enumerate(sound) if byte][::5]:
        path.write_bytes(sound)
        flip(path, position)
        assert answers(prefix, path) == right
    path.write_bytes(b"not a database" * 100)
    assert answers(prefix, path) == right
    assert path.read_bytes().startswith(b"SQLite")


def test_a_cache_that_cannot_be_made_or_is_locked(prefix, tmp_path):
    right = answers(prefix, tmp_path / "cache")
    assert answers(prefix, tmp_path / "c.index" / "cache") == right
    other = sqlite3.connect(tmp_path / "cache")
    other.execute("BEGIN EXCLUSIVE")
    assert answers(prefix, tmp_path / "cache") == right
    other.close()


@pytest.mark.parametrize(
    "pragma", ["query_only = ON", "max_page_count = 1"], ids=["read-only", "full"]
)
def test_a_cache_that_takes_no_more(prefix, tmp_path, monkeypatch, pragma):
    right, connect = answers(prefix, tmp_path / "sound"), sqlite3.connect

    def restricted(*arguments, **options):
        database = connect(*arguments, **options)
        database.execute(f"PRAGMA {pragma}")
        return database

    monkeypatch.setattr(sqlite3, "connect", restricted)
    assert answers(prefix, tmp_path / "cache") == right


def test_the_file_stays_under_its_cap_and_keeps_the_newest(tmp_path):
    cache = DiskCache(tmp_path / "cache", capacity=300_000)
    for batch in range(100):
        cache.put({key_for(str(batch), str(i)): "x" * 200 for i in range(50)})
    assert (tmp_path / "cache").stat().st_size <= 300_000
    assert list(cache.get({key_for("0", "0"): str, key_for("99", "0"): str})) == [
        key_for("99", "0")
    ]


def test_several_processes_share_the_file(tmp_path):
    script = """
from tb_ckpt_plugin.workspace.disk_cache import DiskCache
from tb_ckpt_plugin.workspace.disk_cache import key_for
cache = DiskCache()
for i in range(200):
    cache.put({key_for(str(i)): i})
    assert cache.get({key_for(str(i // 2)): int}).get(key_for(str(i // 2))) in (i // 2, None)
"""
    environment = {**os.environ, "TB_CKPT_CACHE_DIR": str(tmp_path)}
    writers = [subprocess.Popen([sys.executable, "-c", script], env=environment) for _ in range(3)]
    assert [writer.wait() for writer in writers] == [0, 0, 0]
    assert (
        len(DiskCache(tmp_path / "results.sqlite").get({key_for(str(i)): int for i in range(200)}))
        > 100
    )


def test_an_error_is_not_cached(prefix, tmp_path):
    flip(f"{prefix}.data-00000-of-00001", 5)
    scanner = Engine(cache=DiskCache(tmp_path / "cache")).scanner()
    [error] = scanner.run([Summarize(open_checkpoint(prefix)["a"].tensor)])
    assert error.code == "damaged"
    assert not (tmp_path / "cache").exists()
