"""What an HDF5 file can do that a checkpoint must not."""

import io
import json
import shutil
from concurrent.futures import ThreadPoolExecutor

import h5py
import numpy as np
import pytest

from tb_ckpt_plugin import CheckpointError, limits, open_checkpoint
from tb_ckpt_plugin.formats.keras import isolation
from tests.formats.support.samples import contents, rezip, settle


@pytest.fixture
def with_extra(tmp_path):
    """Opens a small model's file, after `add` has put "extra" into it."""

    def open_with(add, **options):
        with h5py.File(tmp_path / "m.h5", "w", **options) as file:
            file.attrs["layer_names"] = ["fc"]
            file["fc/kernel"] = np.arange(3.0)
            add(file)
        settle(tmp_path)
        checkpoint = open_checkpoint(tmp_path / "m.h5")
        assert checkpoint["fc/kernel"][...].tolist() == [0, 1, 2]
        return checkpoint

    return open_with


@pytest.mark.parametrize("way", ["link", "soft link", "storage", "virtual"])
def test_nothing_leads_to_another_file(with_extra, tmp_path_factory, way):
    secret = str(tmp_path_factory.mktemp("elsewhere") / "secret.h5")
    with h5py.File(secret, "w") as file:
        file["values"] = np.ones(4)

    def add(file):
        if way == "link":
            file["extra"] = h5py.ExternalLink(secret, "values")
        elif way == "soft link":
            file["door"], file["extra"] = (
                h5py.ExternalLink(secret, "/"),
                h5py.SoftLink("/door/values"),
            )
        elif way == "storage":
            file.create_dataset("extra", (4,), "u1", external=[(secret, 0, 4)])
        else:
            layout = h5py.VirtualLayout((4,), "f8")
            layout[:] = h5py.VirtualSource(secret, "values", (4,))
            file.create_virtual_dataset("extra", layout)

    with pytest.raises(CheckpointError, match=r"m\.h5: extra .* refused"):
        with_extra(add)["extra"][...]


def test_a_shard_index_cannot_name_a_file_elsewhere(copied):
    sample = copied("keras-sharded")
    shutil.move(sample.data_file, sample.path.parent.parent)
    index = json.loads(
        sample.path.read_text().replace(sample.data_file.name, f"../{sample.data_file.name}")
    )
    sample.path.write_text(json.dumps(index))
    checkpoint = open_checkpoint(sample.path)
    assert "not a file beside it" in str(checkpoint.problem())
    assert sample.large not in contents(checkpoint)


def test_a_group_that_contains_itself_is_listed_once(with_extra):
    checkpoint = with_extra(lambda file: file["fc"].__setitem__("extra", file["fc"]))
    assert checkpoint.shapes() == {"fc/kernel": (3,)}


def test_values_lie_after_a_user_block(with_extra):
    assert len(with_extra(lambda file: None, userblock_size=1024).variables) == 1


def test_chunks_that_were_never_written_cannot_claim_a_long_scan(with_extra):
    checkpoint = with_extra(
        lambda file: file.create_dataset("extra", (1 << 40,), "f4", chunks=(9,))
    )
    with pytest.raises(CheckpointError, match="more values than the file can hold"):
        checkpoint["extra"][0]


def test_groups_past_the_limit_are_refused(with_extra):
    with pytest.raises(CheckpointError, match="nesting of its groups"):
        with_extra(lambda file: file.create_group("/".join("g" * (limits.NESTING + 1))))


def test_a_file_that_a_trainer_holds_is_read_and_none_is_locked_against_it(copied):
    sample = copied("keras-weights")
    with h5py.File(sample.path, "r+"):
        assert contents(open_checkpoint(sample.path)) == sample.expected
    checkpoint = open_checkpoint(sample.path)
    with h5py.File(sample.path, "w") as file:
        assert file.mode == "r+"
    assert checkpoint.shapes().keys() == sample.expected.keys()


def test_a_damaged_config_costs_only_names(copied):
    sample = copied("keras-archive")
    rezip(sample.path, change=lambda name, data: data[:50] if name == "config.json" else data)
    checkpoint = open_checkpoint(sample.path)
    assert "config.json" in str(checkpoint.problem())
    assert contents(checkpoint) == sample.expected


def test_many_threads_read_at_once(written):
    sample = written("hdf5-chunked")
    with ThreadPoolExecutor(6) as threads:
        results = list(threads.map(lambda _: contents(open_checkpoint(sample.path)), range(6)))
    assert results == [sample.expected] * 6


def test_a_crash_of_the_library_is_an_error_and_the_next_file_reads(written, monkeypatch):
    sample = written("keras-weights")
    started, start = list(isolation._pool.idle), isolation._Process.__init__
    monkeypatch.setattr(isolation._Process, "__init__", lambda p: (start(p), started.append(p))[0])

    class Fatal(io.BytesIO):
        def read(self, size):
            for process in started:
                process._popen.kill()
                process._popen.wait()
            return super().read(size)

    with pytest.raises(CheckpointError, match="fatal is damaged: the HDF5 library crashes"):
        isolation.ask(Fatal(sample.path.read_bytes()), "fatal", "holds_model")
    assert contents(open_checkpoint(sample.path)) == sample.expected


def test_a_library_that_stalls_is_stopped(tmp_path, monkeypatch):
    with h5py.File(tmp_path / "m.h5", "w") as file:
        file.attrs["layer_names"] = ["fc"]
        file.create_dataset(
            "fc/slow", data=np.zeros(1 << 22), chunks=(1 << 22,), compression="gzip"
        )
    variable = open_checkpoint(tmp_path)["fc/slow"]
    monkeypatch.setattr(limits, "HDF5_SECONDS", 1e-5)
    with pytest.raises(CheckpointError, match="makes no progress"):
        variable[0]


@pytest.mark.parametrize("flushed", [False, True])
def test_a_file_that_a_trainer_has_only_begun_is_being_written(tmp_path, flushed):
    with h5py.File(tmp_path / "m.weights.h5", "w") as file:
        if flushed:
            file.flush()
        file["layers/dense/vars/0"] = np.ones(100_000)
        with pytest.raises(CheckpointError, match="being written"):
            open_checkpoint(tmp_path / "m.weights.h5")
