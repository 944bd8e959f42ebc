"""Which files of a folder are checkpoints, and which are never even opened."""

import gzip
import pickle
import shutil

import h5py
import numpy as np
import pytest

from tb_ckpt_plugin import CheckpointError, find_runs, open_checkpoint
from tb_ckpt_plugin.formats import find_sources
from tb_ckpt_plugin.storage import files, ranges
from tests.formats.support.samples import PYTORCH, contents, settle

LFS_POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 12345\n"
#: {"params": {"w": an extension type}}, as Flax writes it.
MSGPACK = b"\x81\xa6params\x81\xa1w\xc7\x03\x01abc"


def found(folder):
    sources = find_sources(files.list_folder(str(folder)))
    return {files.split(source.path)[1]: source.format.name for source in sources}


@pytest.fixture
def opened():
    """The names of the files that get opened."""
    names = []
    with ranges.observing(lambda file, size: names.append(file.name)):
        yield names


def test_a_ckpt_file_is_told_by_its_content(written, tmp_path):
    for name, sample in {"a": "tensorflow-v1", "b": "pytorch", "c": "pytorch-legacy"}.items():
        shutil.copy(written(sample).path, tmp_path / f"{name}.ckpt")
    for name, sample in {"d": "safetensors", "e": "keras-legacy", "f": "npz"}.items():
        shutil.copy(written(sample).path, tmp_path / f"{name}.ckpt")
    shutil.copytree(written("tensorflow-v2").path.parent, tmp_path, dirs_exist_ok=True)
    (tmp_path / "model.ckpt").touch()  # People add this for tools that want the prefix to exist.
    assert found(tmp_path) == {
        "a.ckpt": "TensorFlow V1",
        "b.ckpt": "PyTorch",
        "c.ckpt": "PyTorch",
        "d.ckpt": "safetensors",
        "e.ckpt": "Keras",
        "f.ckpt": "NumPy",
        "model.ckpt": "TensorFlow",
    }
    assert all(checkpoint.variables for checkpoint in find_runs(tmp_path)["."])


@pytest.mark.parametrize(
    "name",
    [
        "model_best.pth.tar",
        "checkpoint_100",
        "net.bin",
        "best.PT",
        "weights.pkl",
        "G_20.th",
        "net.h5",
    ],
)
def test_pytorch_under_the_names_that_people_give_it(tmp_path, name):
    shutil.copy(PYTORCH / "convnet.pt", tmp_path / name)
    assert found(tmp_path) == {name: "PyTorch"}


@pytest.mark.parametrize(
    "name", ["tensorflow-v1", "pytorch", "safetensors", "keras-archive", "npz"]
)
def test_a_file_that_is_asked_for_opens_under_any_name(written, tmp_path, name):
    shutil.copy(written(name).path, tmp_path / "final.output")
    assert found(tmp_path) == {}
    assert contents(open_checkpoint(tmp_path / "final.output")) == written(name).expected


def test_unrelated_files_are_not_opened(tmp_path, opened):
    for name in (
        *("events.out.tfevents.1700000000.host-1", "sample_001.png", "model.json", "train.log"),
        *("README", "data.tar", "results.pkl", "saved_model.pb", "model.py", "run.sh", "0.0"),
    ):
        (tmp_path / name).write_bytes(b"x" * 100)
    assert found(tmp_path) == {}
    assert opened == []


def test_a_rescan_opens_nothing_and_a_rewritten_file_is_judged_anew(written, tmp_path, opened):
    shutil.copy(written("keras-legacy").path, tmp_path / "a.h5")
    shutil.copy(written("pytorch").path, tmp_path / "b.ckpt")
    shutil.copytree(PYTORCH / "sharded-bin", tmp_path, dirs_exist_ok=True)
    first = found(tmp_path)
    opened.clear()
    assert found(tmp_path) == first
    assert opened == []
    shutil.copy(written("tensorflow-v1").path, tmp_path / "b.ckpt")
    assert found(tmp_path)["b.ckpt"] == "TensorFlow V1"


def test_lookalikes_are_not_checkpoints(tmp_path):
    with h5py.File(tmp_path / "model_inputs.h5", "w") as data:
        data["images"], data["layers/counts"], data["vars/gene"] = np.ones((3, 2, 2))
    (tmp_path / "easy-install.pth").write_text("./some-package\n")
    (tmp_path / "train.bin").write_bytes(np.arange(999, dtype=np.uint16).tobytes())
    (tmp_path / "spiece.model").write_bytes(b"\n\x0e\n\x05<unk>" * 20)
    (tmp_path / "nodes-00000-of-00001").write_bytes(b"BS\x01\0" * 50)
    (tmp_path / "model.pkl").write_bytes(pickle.dumps({"a": 1}))
    (tmp_path / "episodes.msgpack").write_bytes(MSGPACK)
    (tmp_path / "loss.weights.json").write_text("[1, 2]")
    (tmp_path / "checkpoint").write_text('model_checkpoint_path: "gone"\n')
    assert found(tmp_path) == {}


@pytest.mark.parametrize(
    "name",
    ["._model.pt", "model.pt.tmp", "model.tmp.pt", "tmp_model.pt", "model.ckpt-5.tempstate123"],
)
def test_temporary_files_are_skipped(tmp_path, name):
    shutil.copy(PYTORCH / "convnet.pt", tmp_path / name)
    assert found(tmp_path) == {}


def test_a_model_published_in_two_formats_has_one_that_stands_for_its_folder(written, tmp_path):
    shutil.copy(written("safetensors").path, tmp_path / "model.safetensors")
    shutil.copy(written("pytorch").path, tmp_path / "pytorch_model.bin")
    sources = find_sources(files.list_folder(str(tmp_path)))
    assert [(s.format.name, s.stands_for_folder) for s in sources] == [
        ("safetensors", True),
        ("PyTorch", False),
    ]


@pytest.mark.parametrize(
    ("name", "data", "cause"),
    [
        *[(name, LFS_POINTER, "Git LFS") for name in ("m.safetensors", "pytorch_model.bin")],
        *[(name, LFS_POINTER, "Git LFS") for name in ("model.h5", "m.keras", "m.npz", "m.ckpt")],
        ("m.pt", pickle.dumps({"a": [*range(40)]}), "a plain pickle"),
        ("m.pt", gzip.compress(bytes(range(200))), "decompress it first"),
        ("m.safetensors", (PYTORCH / "convnet.pt").read_bytes(), "in the pytorch format"),
        ("m.ckpt", bytes(500), "first bytes are damaged"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_that_is_not_what_its_name_says_tells_what_it_is(tmp_path, name, data, cause):
    (tmp_path / name).write_bytes(data)
    settle(tmp_path)
    with pytest.raises(CheckpointError, match=f"{name}.*{cause}"):
        open_checkpoint(tmp_path / name)
