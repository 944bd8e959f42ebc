"""What counts as another version of a local file."""

import os
import time

import numpy as np
import pytest

from tb_ckpt_plugin import open_checkpoint, summarize
from tb_ckpt_plugin.errors import Changed, Damaged, Gone
from tb_ckpt_plugin.storage import ranges

VALUES = np.arange(100, dtype=np.float32)


@pytest.fixture(params=[np.savez, np.savez_compressed])
def path(request, tmp_path):
    request.param(tmp_path / "m.npz", w=VALUES)
    return tmp_path / "m.npz"


def read_once(path):
    variable = open_checkpoint(path)["w"]
    assert summarize(variable).max == variable[-1] == 99
    return variable


def rewrite_keeping_the_date(path, target):
    before = path.stat()
    time.sleep(0.02)  # Change times advance in ticks of a few milliseconds.
    target.write_bytes(path.read_bytes())
    os.utime(target, ns=(before.st_atime_ns, before.st_mtime_ns))
    target.replace(path)


@pytest.mark.parametrize("target", ["m.npz", "staged"])
def test_a_rewrite_with_the_same_size_and_date_fails_reads(path, target):
    variable = read_once(path)
    rewrite_keeping_the_date(path, path.with_name(target))
    for read in (np.asarray, summarize):
        with pytest.raises(Changed):
            read(variable)


def test_nothing_is_answered_from_memory_once_the_file_is_gone(path):
    variable = read_once(path)
    path.unlink()
    for read in (np.asarray, summarize):
        with pytest.raises(Gone):
            read(variable)


def test_chmod_and_a_hard_link_are_no_rewrite_and_hide_no_later_one(path):
    variable = read_once(path)
    for change in (lambda: path.chmod(0o600), lambda: os.link(path, path.with_name("link"))):
        time.sleep(0.02)
        change()
        np.testing.assert_array_equal(variable[...], VALUES)
    rewrite_keeping_the_date(path, path)
    with pytest.raises(Changed):
        variable[...]


def test_an_observer_can_fail_a_read(path):
    def fail(file, size):
        raise Damaged(f"{file.name} is on a bad sector")

    variable = open_checkpoint(path)["w"]
    with ranges.observing(fail), pytest.raises(Damaged, match=r"m\.npz is on a bad sector"):
        variable[...]
    np.testing.assert_array_equal(variable[...], VALUES)
