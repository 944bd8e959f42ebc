"""The ways in which fsspec's backends differ, each on a mock of its own."""

import http.server
import ntpath
import os
import runpy
import sys
import threading
from functools import partial
from types import SimpleNamespace
from unittest.mock import MagicMock

import numpy as np
import pytest
from safetensors.numpy import save_file

from tb_ckpt_plugin import CheckpointError, check, find_runs, history, open_checkpoint
from tb_ckpt_plugin.discovery import places
from tb_ckpt_plugin.errors import Changed
from tb_ckpt_plugin.storage import ranges, windows
from tests.support.buckets import Azure, Bucket, Hub


def write(path, value, size=4):
    path.parent.mkdir(parents=True, exist_ok=True)
    save_file({"w": np.full(size, value, np.float64)}, path)


@pytest.mark.parametrize("chain", ["", "simplecache::"])
def test_the_hub_shows_a_replaced_file_and_fetches_only_what_is_asked(tmp_path, monkeypatch, chain):
    hub = Hub.serve("hf", monkeypatch)
    hub.fetched, hub.remembered = [], {}
    write(tmp_path / "model.safetensors", 1, size=1 << 18)
    url = chain + hub.upload(tmp_path)
    old = open_checkpoint(url)["w"]
    hub.fetched.clear()
    assert (old[5], hub.fetched) == (1, [8])
    write(tmp_path / "model.safetensors", 2, size=1 << 18)
    hub.upload(tmp_path)
    with pytest.raises(Changed):
        old[5]
    assert open_checkpoint(url)["w"][5] == 2


def test_azure_quotes_only_some_of_its_etags(tmp_path, monkeypatch):
    write(tmp_path / "model.safetensors", 1)
    assert open_checkpoint(Azure.serve("az", monkeypatch).upload(tmp_path))["w"][0] == 1


def test_a_file_that_is_replaced_while_its_header_is_parsed_is_never_listed(tmp_path, monkeypatch):
    bucket = Bucket.serve("gs", monkeypatch)
    write(tmp_path / "model.safetensors", 1)
    checkpoint = find_runs(bucket.upload(tmp_path))["."][0].unread()
    write(tmp_path / "model.safetensors", 2)
    with ranges.observing(lambda file, size: bucket.upload(tmp_path)):
        for _ in range(2):
            with pytest.raises(Changed):
                checkpoint.shapes()


def test_an_index_page_gives_no_sizes(tmp_path):
    class Quiet(http.server.SimpleHTTPRequestHandler):
        def log_message(self, *arguments):
            pass

    for step in (1, 2):
        write(tmp_path / f"my run/step={step}.safetensors", step)
    handler = partial(Quiet, directory=tmp_path)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}"
        try:
            run = find_runs(url)["my run"]
            assert [(c.step, c["w"][1]) for c in run] == [(1, 1), (2, 2)]
            assert open_checkpoint(f"{url}/my run/step=1.safetensors")["w"][3] == 1
            write(tmp_path / "my run/step=2.safetensors", 3)
            os.utime(tmp_path / "my run/step=2.safetensors", (5, 5))
            with pytest.raises(Changed):
                run[1]["w"][1]
        finally:
            server.shutdown()


def test_a_path_opens_although_its_parent_may_not_be_listed(tmp_path, monkeypatch):
    bucket = Bucket.serve("gs", monkeypatch)
    for name in ("mine/c-1", "mine/c-2", "checkpoint-7/model", "shared"):
        write(tmp_path / f"{name}.safetensors", 1)
    url = bucket.upload(tmp_path)
    bucket.refused.add("")
    assert open_checkpoint(f"{url}/mine").step == 2
    assert len(history(f"{url}/mine").columns) == 2
    for name in ("checkpoint-7", "shared.safetensors"):
        assert open_checkpoint(f"{url}/{name}")["w"][0] == 1
        assert len(check(f"{url}/{name}").checkpoints) == 1
    with pytest.raises(CheckpointError, match="Access Denied"):
        open_checkpoint(f"{url}/ckpt-5")


def test_a_drive_and_a_chain_of_urls_are_not_names(monkeypatch):
    def root(item):
        return places.from_flags("", item, ())[0][:2]

    assert root("simplecache::s3://b/x") == ("simplecache::s3://b/x", "")
    assert root("n:simplecache::s3://b/x") == ("simplecache::s3://b/x", "n")
    assert root("C:/runs") == ("/runs", "C")
    monkeypatch.setattr(places, "os", SimpleNamespace(path=ntpath))
    assert root("C:/runs")[1] == ""
    assert root("old:C:/runs")[1] == "old"


def test_on_windows_a_file_is_opened_with_delete_sharing(monkeypatch):
    """This checks the arguments alone, against a stand-in for the system's library."""
    kernel, runtime = MagicMock(), MagicMock()
    kernel.CreateFileW.return_value = 44
    with monkeypatch.context() as patch:
        patch.setattr("ctypes.WinDLL", lambda *a, **k: kernel, raising=False)
        patch.setattr(os, "O_NOINHERIT", 0x80, raising=False)
        patch.setitem(sys.modules, "msvcrt", runtime)
        patch.setattr(sys, "platform", "win32")
        descriptor = runpy.run_path(windows.__file__)["opener"]("C:\\é.pt", 0)
    kernel.CreateFileW.assert_called_once_with("C:\\é.pt", 0x80000000, 7, None, 3, 0x80, None)
    runtime.open_osfhandle.assert_called_once_with(44, 0x80)
    assert descriptor is runtime.open_osfhandle.return_value
