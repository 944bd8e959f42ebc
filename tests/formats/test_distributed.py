"""PyTorch distributed and Megatron. The conformance tests compare every value with PyTorch's."""

import json
import pickle
import sys
import types

import numpy as np
import pytest

from tb_ckpt_plugin import CheckpointError, check, compare, find_runs, limits, open_checkpoint
from tb_ckpt_plugin.analysis.health.integrity import verify
from tb_ckpt_plugin.formats.distributed import metadata, records
from tb_ckpt_plugin.model.source import Audit
from tb_ckpt_plugin.storage import files, ranges
from tests.formats.support import rank_samples
from tests.formats.support.rank_samples import RANKS
from tests.formats.support.samples import contents, settle


@pytest.fixture
def copy(tmp_path):
    return lambda place, to="step-20": rank_samples.copy(place, tmp_path / to)


@pytest.fixture
def opened_files(monkeypatch):
    names, reading = [], ranges.reading
    monkeypatch.setattr(ranges, "reading", lambda file: (names.append(file.name), reading(file))[1])
    return names


def problem_of(folder):
    settle(folder)
    ((checkpoint,),) = find_runs(folder).values()
    return checkpoint.problem()


@pytest.mark.parametrize("place", ["fsdp-2", "titan"])
def test_names_roles_slots_and_step(place):
    checkpoint = open_checkpoint(RANKS / place)
    weights = ["0.weight", "0.bias", "1.weight"]
    assert checkpoint.step == 20
    assert [v.name for v in checkpoint if v.role == "weight"] == weights
    assert [(v.name, v.slot_of, v.slot) for v in checkpoint if v.role == "optimizer"] == [
        (f"optimizer/{name}/momentum_buffer", name, "momentum_buffer") for name in weights
    ]
    assert contents(checkpoint) == rank_samples.expected(place)


@pytest.mark.parametrize("place", ["mixed", "zstd", "per-rank", "safetensors-items"])
def test_objects_are_details(place):
    assert open_checkpoint(RANKS / place).details == {
        "ranks": "2",
        "config/name": "tiny",
        "config/betas": "[0.9, 0.95]",
    }


@pytest.mark.parametrize("other", ["fsdp-3", "titan"])
def test_the_same_model_from_other_ranks_is_identical(other):
    rows = compare(open_checkpoint(RANKS / "fsdp-2"), open_checkpoint(RANKS / other)).rows
    assert {row.status for row in rows} == {"identical"}


def test_a_state_dict_that_was_not_flattened_has_its_tensors():
    checkpoint = open_checkpoint(RANKS / "nested")
    assert contents(checkpoint) == rank_samples.expected("nested")
    assert [(v.name, v.role) for v in checkpoint] == [("weight", "weight")]


def test_megatron_says_which_axes_count_layers_and_experts():
    checkpoint = open_checkpoint(RANKS / "megatron")
    qkv = "decoder.layers.self_attention.linear_qkv.weight"
    assert (checkpoint.step, checkpoint.details["args/lr"]) == (100, "0.001")
    assert {v.name: v.stacked for v in checkpoint} == {
        "embedding.word_embeddings.weight": (),
        qkv: ("layer",),
        "decoder.layers.mlp.experts.experts.linear_fc2.weight": ("layer", "expert"),
        "decoder.final_layernorm.weight": (),
        f"optimizer/{qkv}/exp_avg": ("layer",),
    }


def test_megatrons_other_backend_says_so(copy):
    folder = copy("megatron")
    for file in (folder / ".metadata", *folder.glob("*.distcp")):
        file.unlink()
    (folder / "metadata.json").write_text('{"sharded_backend": "zarr"}')
    assert "zarr backend" in str(problem_of(folder))


def test_accelerates_two_folders_are_one_checkpoint(copy, tmp_path):
    for step in (10, 20):
        copy("hugging-face", f"run/checkpoint-{step}/other")
        copy("mixed", f"run/checkpoint-{step}/pytorch_model_fsdp_0")
        copy("titan", f"run/checkpoint-{step}/optimizer_0")
        (tmp_path / f"run/checkpoint-{step}/config.json").write_text('{"width": 5}')
    found = [c for c in find_runs(tmp_path)["run"] if not c.name.endswith("other")]
    assert [checkpoint.name for checkpoint in found] == ["checkpoint-10", "checkpoint-20"]
    assert contents(found[0]) == rank_samples.expected("mixed") | rank_samples.expected("titan")
    assert found[0].details["config/width"] == "5"
    (tmp_path / "run/checkpoint-20/optimizer_0/.metadata").unlink()
    problem = open_checkpoint(tmp_path / "run/checkpoint-20/pytorch_model_fsdp_0").problem()
    assert "optimizer_0/.metadata is missing" in str(problem).replace("\\", "/")


@pytest.mark.parametrize(
    ("place", "last"),
    [("fsdp-2", ".metadata"), ("megatron", "metadata.json"), ("per-rank", "__1.metadata")],
)
def test_a_save_without_its_last_file_is_in_progress_and_later_incomplete(copy, place, last):
    folder = copy(place)
    (folder / last).unlink()
    (folder / "__0_0.distcp").touch()
    ((checkpoint,),) = find_runs(folder).values()
    assert checkpoint.problem().code == "being_written"
    assert problem_of(folder).code == "incomplete"
    assert f"{last} is missing" in str(problem_of(folder))


@pytest.mark.parametrize(
    ("place", "lost", "kept"),
    [
        ("zstd", ["__1_0.distcp"], np.s_[:, :8]),
        ("safetensors-items", ["__1_0.distcp"], np.s_[:, :8]),
        ("per-rank", ["__1.metadata", "__1_0.distcp"], np.s_[:, :8]),
        ("per-rank", ["__0.metadata", "__0_0.distcp"], np.s_[:, 8:]),
        ("hugging-face", ["shard-00001-model-00001-of-00001.safetensors"], np.s_[:, 8:]),
    ],
)
def test_a_missing_rank_is_named_and_the_other_ranks_values_are_read(copy, place, lost, kept):
    folder = copy(place)
    for name in lost:
        (folder / name).unlink()
    checkpoint = open_checkpoint(folder)
    assert f"{lost[0]} is missing" in str(checkpoint.problem())
    whole = open_checkpoint(RANKS / place)["columns"]
    np.testing.assert_array_equal(checkpoint["columns"][kept], whole[kept])
    with pytest.raises(CheckpointError, match=f"{lost[0]} is missing"):
        checkpoint["columns"][0, 7:9]


@pytest.mark.parametrize("lost", [["00001", "00002"], ["00002"]])
def test_a_lost_part_of_hugging_faces_shards_is_named(copy, lost):
    folder = copy("hugging-face")
    for file in list(folder.iterdir()):
        first = file.rename(str(file).replace("00001-of-00001", "00001-of-00002"))
        if file.name.split("-")[1] not in lost:
            second = first.read_bytes().replace(b"columns", b"COLUMNS")
            (folder / file.name.replace("00001-of-00001", "00002-of-00002")).write_bytes(second)
    assert f"{lost[0]}-model-00002-of-00002.safetensors is missing" in str(problem_of(folder))


@pytest.mark.parametrize("name", ["hugging-face", "per-rank"])
def test_the_verdict_says_where_a_lost_rank_might_not_show(copy, name):
    found = check(copy(name))
    assert "in 1, the loss of the last ranks might not show" in found.verdict
    assert found.runs[0].resume_from
    assert "might not show" in found.runs[0].advice


def test_a_consolidated_model_shows_that_its_shards_have_lost_their_last_rank(copy, tmp_path):
    folder = copy("hugging-face", "sharded")
    size = sum(variable.nbytes for variable in open_checkpoint(folder))
    index = {"metadata": {"total_size": size}, "weight_map": {"columns": "model.safetensors"}}
    (tmp_path / "model.safetensors.index.json").write_text(json.dumps(index))
    assert open_checkpoint(folder).audit() == Audit()
    (folder / "shard-00002-model-00001-of-00001.safetensors").unlink()
    assert "a rank is missing" in str(verify(open_checkpoint(folder), lambda done: None).problem)


def test_listing_reads_only_metadata_and_a_window_only_its_chunk(opened_files):
    ((checkpoint,),) = find_runs(RANKS / "zstd").values()
    assert checkpoint.problem() is None
    assert set(opened_files) == {".metadata"}
    opened_files.clear()
    checkpoint["columns"][:, 9:]
    assert set(opened_files) == {"__1_0.distcp"}


@pytest.mark.parametrize("place", ["fsdp-2", "zstd"])
def test_a_changed_byte_of_any_chunk_or_object_fails_verification(copy, place):
    folder = copy(place)
    whole = verify(open_checkpoint(folder), lambda done: None)
    assert whole.whole
    assert all(v.tensor.is_checksummed() for v in whole.checkpoint if v.size)
    listed = metadata.read(files.look_up(str(folder / ".metadata")))
    for key, locations in listed.locations.items():
        origin, (name, offset, size, transform) = next(iter(locations.items()))
        if origin is not None and not whole.checkpoint[key].size:
            continue
        data = (folder / name).read_bytes()
        at = offset + (size // 2 if transform else 66 if origin is None else 706)
        (folder / name).write_bytes(data[:at] + bytes([data[at] ^ 1]) + data[at + 1 :])
        settle(folder)
        ((checkpoint,),) = find_runs(folder).values()
        verified = verify(checkpoint, lambda done: None)
        if not transform or not verified.whole:  # Within zstd it may land in padding.
            assert name in str(verified.problem or verified.damaged), key
        else:
            assert contents(checkpoint) == rank_samples.expected(place)
        (folder / name).write_bytes(data)


def test_a_path_in_the_metadata_opens_nothing_outside_its_folder(copy, tmp_path):
    folder = copy("mixed")
    (folder / "__1_1.distcp").rename(tmp_path / "11.distcp")
    stored = (folder / ".metadata").read_bytes()
    (folder / ".metadata").write_bytes(stored.replace(b"__1_1.distcp", b"../11.distcp"))
    assert "'../11.distcp', which is not a file in it" in str(problem_of(folder))


def test_an_unknown_transform_says_so(copy):
    folder = copy("zstd")
    stored = (folder / ".metadata").read_bytes()
    (folder / ".metadata").write_bytes(stored.replace(b"stream.zstd/1", b"stream.aes2/1"))
    with pytest.raises(CheckpointError, match=r"stream\.aes2/1") as raised:
        open_checkpoint(folder)["columns"][0, 0]
    assert raised.value.code == "unsupported"


def test_the_metadatas_pickle_is_not_run(copy, tmp_path):
    folder, mark = copy("mixed"), tmp_path / "ran"
    (folder / ".metadata").write_bytes(f"cos\nmkdir\n(V{mark.as_posix()}\ntR.".encode())
    assert problem_of(folder).code == "damaged"
    assert not mark.exists()


@pytest.mark.parametrize("path", sorted(RANKS.glob("*/*.metadata")), ids=lambda p: p.parent.name)
def test_the_shortcut_reads_what_the_pickle_reader_does(path):
    file = files.look_up(str(path))
    assert metadata.read(file) == metadata.parse(path.read_bytes(), file, None)


def many_ranks(monkeypatch, ranks, tensors, *, rows_apart=1):
    """A `.metadata` from classes that pickle as PyTorch's do."""
    module = types.ModuleType("stand_ins")
    monkeypatch.setitem(sys.modules, "stand_ins", module)

    def new(kind, base=object, **attributes):
        if not hasattr(module, kind):
            setattr(module, kind, type(kind, (base,), {"__module__": "stand_ins"}))
        made = getattr(module, kind)()
        made.__dict__.update(attributes)
        return made

    def size(*lengths):
        made = new("Size")
        made.lengths = lengths
        return made

    type(size()).__reduce__ = lambda self: (type(self), (self.lengths,))
    dtype, layout = type(new("float32")), type(new("strided"))
    type(new("TensorProperties")).__getstate__ = lambda _: (dtype, layout, False, layout, False)
    entries, stored = {}, {}
    for number in range(tensors):
        key, chunks = f"layers.{number}.weight", []
        for rank in range(ranks):
            row = rank // rows_apart
            chunks.append(new("ChunkStorageMetadata", offsets=size(row, 0), sizes=size(1, 8)))
            index = new("MetadataIndex", fqn=key, index=rank, offset=size(row, 0))
            place = {"relative_path": f"__{rank}_0.distcp", "offset": number << 32, "length": 1600}
            stored[index] = new("_StorageInfo", **place)
        entries[key] = new(
            "TensorStorageMetadata",
            properties=new("TensorProperties"),
            size=size(ranks, 8),
            chunks=chunks,
        )
    return pickle.dumps(new("Metadata", state_dict_metadata=entries, storage_data=stored), 4)


def test_a_thousand_ranks_take_few_of_the_pickle_readers_steps(tmp_path, monkeypatch):
    path = tmp_path / ".metadata"
    path.write_bytes(many_ranks(monkeypatch, 1024, 12))
    file = files.look_up(str(path))
    expected = metadata.parse(path.read_bytes(), file, None)
    assert expected.locations["layers.11.weight"][1023, 0] == (
        "__1023_0.distcp",
        11 << 32,
        1600,
        "",
    )
    monkeypatch.setattr(limits, "PICKLE_STEPS", 5_000)
    assert metadata.parse(path.read_bytes(), file, records.Shortcut()) == expected


def test_tensors_that_are_cut_alike_are_decoded_once(tmp_path, monkeypatch):
    path = tmp_path / ".metadata"
    path.write_bytes(many_ranks(monkeypatch, 8, 600))
    assert path.stat().st_size > 10 << 16  # Many a record lies across two frames.
    file = files.look_up(str(path))
    expected = metadata.parse(path.read_bytes(), file, None)
    monkeypatch.setattr(limits, "PICKLE_STEPS", 1_000)
    assert metadata.read(file) == expected


def test_chunks_that_overlap_are_never_read(tmp_path, monkeypatch):
    (tmp_path / ".metadata").write_bytes(many_ranks(monkeypatch, 2, 1, rows_apart=2))
    for rank in range(2):
        (tmp_path / f"__{rank}_0.distcp").write_bytes(bytes(1600))
    settle(tmp_path)
    checkpoint = open_checkpoint(tmp_path)
    with pytest.raises(CheckpointError, match="do not make up the shape"):
        checkpoint["layers.0.weight"][1]
    assert not verify(checkpoint, lambda done: None).whole
