import os
import shutil
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from tb_ckpt_plugin import check
from tb_ckpt_plugin.discovery.opening import open_checkpoint
from tb_ckpt_plugin.discovery.places import SearchRoot
from tb_ckpt_plugin.errors import Gone
from tb_ckpt_plugin.model.checkpoint import Checkpoint
from tb_ckpt_plugin.storage import ranges
from tb_ckpt_plugin.workspace.catalog import Catalog
from tb_ckpt_plugin.workspace.disk_cache import DiskCache
from tb_ckpt_plugin.workspace.footprint import footprint
from tests.formats.support import rank_samples
from tests.support import sparse
from tests.support.bundles import save

FIXTURES = Path(__file__).parents[1] / "fixtures"


def test_a_run_shrinks_as_its_files_go_and_is_then_gone_rather_than_empty(tmp_path):
    def delete(name):
        for file in tmp_path.glob(f"{name}.*"):
            file.unlink()

    for name in ("c-1", "c-2"):
        save(tmp_path / name, {"w": [1.0]})
    catalog = Catalog([SearchRoot(str(tmp_path))], DiskCache())
    catalog.scan()
    delete("c-1")
    assert [checkpoint.name for checkpoint in catalog.run(".").checkpoints] == ["c-2"]
    delete("c-2")
    with pytest.raises(Gone, match="deleted"):
        catalog.run(".")


def test_a_run_lists_its_folder_once_however_many_saves_it_has(tmp_path, monkeypatch):
    for step in range(5):
        save(tmp_path / f"c-{step}", {"w": [1.0]})
    catalog = Catalog([SearchRoot(str(tmp_path))], DiskCache())
    catalog.scan()
    listed, scandir = [], os.scandir
    monkeypatch.setattr(os, "scandir", lambda path: listed.append(path) or scandir(path))
    assert len(catalog.run(".").checkpoints) == 5
    assert listed == [str(tmp_path)]


def test_an_open_checkpoint_is_charged_about_what_it_holds(tmp_path):
    [path] = sparse.write_run(tmp_path, sparse.layers(3000, (300, 300)), [1])
    checkpoint = open_checkpoint(path)
    checkpoint.unread().get("warms up the caches of names")
    checkpoint = checkpoint.unread()
    tracemalloc.start()
    for variable in checkpoint:
        checkpoint[variable.name].tensor.identity()
    held = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert footprint(checkpoint.variables) == pytest.approx(held, rel=0.4)


def test_two_threads_read_two_trainers_saves_at_once(tmp_path):
    for name in "ab":
        shutil.copytree(FIXTURES / "pytorch/trainer/checkpoint-5", tmp_path / name)
    sources = [open_checkpoint(tmp_path / name).source for name in "ab"]
    meeting = threading.Barrier(2, timeout=60)
    with ranges.observing(lambda file, size: meeting.wait()), ThreadPoolExecutor(2) as pool:
        problems = pool.map(lambda source: Checkpoint(source, "").problem(), sources)
        assert list(problems) == [None, None]


def test_a_cut_save_that_is_a_folder_is_called_damaged_once_it_stands_still(tmp_path):
    rank_samples.copy("zstd", tmp_path / "step-1")
    for file in tmp_path.rglob("*.distcp"):
        os.truncate(file, 10)
    [checked] = check(tmp_path).checkpoints
    assert checked.problem.code == "incomplete"
