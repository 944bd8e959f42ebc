import json
import shutil

import numpy as np
import pytest
from safetensors.numpy import save_file

from tb_ckpt_plugin import CheckpointError, find_runs, limits, open_checkpoint
from tests.formats.support.samples import PYTORCH, contents, settle

INDEX = "model.safetensors.index.json"
GOOD = {"dtype": "U8", "shape": [4], "data_offsets": [0, 4]}


def by_hand(folder, header, data=bytes(range(8))):
    text = (header if isinstance(header, str) else json.dumps(header)).encode()
    (folder / "m.safetensors").write_bytes(len(text).to_bytes(8, "little") + text + data)
    settle(folder)
    return open_checkpoint(folder / "m.safetensors")


def test_metadata_gives_details_step_and_epoch(tmp_path):
    metadata = {"global_step": "1200", "epoch": "3", "note": "x" * 10_000}
    save_file({"w": np.ones(2)}, tmp_path / "m.safetensors", metadata)
    checkpoint = open_checkpoint(tmp_path / "m.safetensors")
    assert (checkpoint.step, checkpoint.epoch) == (1200, 3)
    assert checkpoint.details["global_step"] == "1200"
    assert len(checkpoint.details["note"]) == limits.DETAIL_CHARACTERS


def test_layers_are_in_numeric_order_and_modules_are_not_taken_for_state(tmp_path):
    roles = {"h.2.w": "weight", "h.10.w": "weight", "opt.layers.0.bias": "weight"}
    roles |= {"optimizer/m/w": "optimizer", "score.weight": "weight"}
    save_file({name: np.ones(2) for name in roles}, tmp_path / "m.safetensors")
    assert [(v.name, v.role) for v in open_checkpoint(tmp_path)] == list(roles.items())


@pytest.mark.parametrize(
    ("entry", "cause"),
    [
        ({"dtype": "F4", "shape": [8], "data_offsets": [4, 8]}, "type 'F4'"),
        ({"dtype": "F32", "shape": [2], "data_offsets": [4, 8]}, "does not fit its shape"),
        ({"dtype": "U8", "shape": [-4], "data_offsets": [4, 8]}, "impossible shape"),
        ({"dtype": "U8", "shape": [1] * 99, "data_offsets": [4, 5]}, "number of axes"),
        ({"dtype": "U8", "shape": [1 << 40], "data_offsets": [4, 4 + (1 << 40)]}, "cut short"),
        ({"dtype": "U8", "shape": [4], "data_offsets": [8, 4]}, "malformed entry"),
        (None, "malformed entry"),
    ],
)
def test_a_bad_entry_fails_alone(tmp_path, entry, cause):
    checkpoint = by_hand(tmp_path, {"good": GOOD, "bad": entry})
    assert checkpoint["good"][...].tolist() == [0, 1, 2, 3]
    with pytest.raises(CheckpointError, match=rf"m\.safetensors.*{cause}"):
        checkpoint["bad"][:0] if checkpoint["bad"].shape else checkpoint["bad"][...]


def test_bytes_that_are_shared_or_unaccounted_for_are_damage(tmp_path):
    assert "same bytes" in str(by_hand(tmp_path, {"a": GOOD, "b": GOOD}, bytes(4)).problem())
    assert "does not account for" in str(by_hand(tmp_path, {"a": GOOD}).problem())


@pytest.mark.parametrize(
    ("header", "cause"),
    [('{"a": 1, "a": 2}', "twice"), ('{"a": ' + "[" * 100_000, "too deeply"), ("{]", "malformed")],
    ids=["repeated", "deep", "malformed"],
)
def test_a_bad_header_is_refused(tmp_path, header, cause):
    with pytest.raises(CheckpointError, match=cause):
        by_hand(tmp_path, header)


def test_a_header_of_too_many_values_is_refused_unparsed(tmp_path):
    with pytest.raises(CheckpointError, match=r"values in its JSON is .* over the limit"):
        by_hand(tmp_path, '{"a": [' + "[]," * (limits.JSON_VALUES // 2) + "[]]}")


def test_a_header_past_the_limit_is_refused_unread(tmp_path):
    (tmp_path / "m.safetensors").write_bytes((1 << 40).to_bytes(8, "little") + b'{"a"')
    with pytest.raises(CheckpointError, match=r"header is .* over the limit"):
        open_checkpoint(tmp_path / "m.safetensors")


@pytest.mark.parametrize("way", ["../secret.safetensors", "{outside}", "..\\secret.safetensors"])
def test_an_index_cannot_name_a_file_elsewhere(copied, way):
    sample = copied("safetensors-sharded")
    outside = sample.path.parent.parent / "secret.safetensors"
    save_file({"secret": np.ones(2)}, outside)
    index = json.loads(sample.path.read_text())
    index["weight_map"]["secret"] = way.format(outside=outside)
    sample.path.write_text(json.dumps(index))

    checkpoint = open_checkpoint(sample.path)
    assert contents(checkpoint) == sample.expected
    with pytest.raises(CheckpointError, match="not a file beside it"):
        checkpoint["secret"][...]


def test_the_variables_of_a_missing_shard_are_still_listed(copied):
    sample = copied("safetensors-sharded")
    sample.data_file.unlink()
    assert open_checkpoint(sample.path).shapes().keys() == sample.expected.keys()


def test_shards_without_their_index_are_one_checkpoint(copied):
    sample = copied("safetensors-sharded")
    sample.path.unlink()
    assert contents(open_checkpoint(sample.data_file)) == sample.expected
    sample.data_file.unlink()
    assert f"{sample.data_file.name} is missing" in str(
        open_checkpoint(sample.path.parent).problem()
    )


def test_a_half_written_index_keeps_its_shards_together(copied):
    sample = copied("safetensors-sharded")
    sample.path.write_text('{"metadata": {')
    with pytest.raises(CheckpointError, match=rf"being written.*{INDEX}"):
        open_checkpoint(sample.data_file)


def test_an_index_without_any_shard_counts_only_where_there_is_no_other_model(copied):
    folder = copied("safetensors-sharded").path.parent
    shutil.copy(PYTORCH / "sharded-bin/pytorch_model.bin.index.json", folder)
    assert [checkpoint.problem() for checkpoint in find_runs(folder)["."]] == [None]
    for shard in folder.glob("*.safetensors"):
        shard.unlink()
    assert all("is missing" in str(checkpoint.problem()) for checkpoint in find_runs(folder)["."])
