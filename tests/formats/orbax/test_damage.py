"""What is absent or damaged is named, never reads as zeros, and leaves the rest readable."""

import json
import re
import shutil

import numpy as np
import pytest
import zstandard

from tb_ckpt_plugin import CheckpointError, limits, open_checkpoint
from tb_ckpt_plugin.analysis.health.integrity import verify
from tb_ckpt_plugin.storage import checksums
from tests.formats.support.jax_samples import EXPECTED, JAX, copy
from tests.formats.support.samples import LARGE, contents, settle


def opened(path):
    settle(path.parent)
    return open_checkpoint(path)


def damage(path):
    return {
        name: str(error) for name, error in verify(opened(path), lambda _: None).damaged.items()
    }


def edit(file, **changes):
    file.write_text(json.dumps(json.loads(file.read_text()) | changes))


def flip(file, position):
    data = bytearray(file.read_bytes())
    data[position] ^= 1
    file.write_bytes(data)


@pytest.mark.parametrize(("place", "chunk"), [("plain", "large/3.0"), ("plain-raw", "large/c/3/0")])
def test_a_missing_chunk_is_named_and_the_other_chunks_are_readable(tmp_path, place, chunk):
    path = copy(place, tmp_path)
    (path / chunk).unlink()
    checkpoint = opened(path)
    assert f"{chunk} is missing" in str(checkpoint.problem())
    assert contents(checkpoint) == {"noise": EXPECTED[place]["noise"]}
    np.testing.assert_array_equal(checkpoint["large"][:96], LARGE[:96])
    with pytest.raises(CheckpointError, match=f"{chunk} is missing"):
        checkpoint["large"][96]


def test_an_absent_chunk_is_the_fill_value_only_where_the_writer_left_such_chunks_out(tmp_path):
    path = copy("plain-raw", tmp_path)
    (path / "large/c/3/0").unlink()
    edit(path / "_METADATA", store_array_data_equal_to_fill_value=False)
    assert opened(path).problem() is None
    np.testing.assert_array_equal(opened(path)["large"][95:97], [LARGE[95], np.zeros(128)])

    path = copy("plain", tmp_path)  # Its fill value is null, so every chunk was written.
    (path / "large/3.0").unlink()
    edit(path / "_METADATA", store_array_data_equal_to_fill_value=False)
    assert opened(path).problem().code == "incomplete"


def test_a_missing_process_is_named_and_hides_no_variable(tmp_path):
    path = copy("ocdbt", tmp_path)
    shutil.rmtree(path / "ocdbt.process_0")
    checkpoint = opened(path)
    assert "ocdbt.process_0/d/" in str(checkpoint.problem())
    assert checkpoint.shapes().keys() == EXPECTED["ocdbt"].keys()
    assert {}.items() < contents(checkpoint).items() < EXPECTED["ocdbt"].items()


def test_a_short_data_file_is_named_without_reading_values(tmp_path):
    path = copy("ocdbt", tmp_path)
    data = max(path.glob("ocdbt.process_0/d/*"), key=lambda file: file.stat().st_size)
    data.write_bytes(data.read_bytes()[:600])
    assert f"{data.name} is cut short" in str(opened(path).problem())
    assert {}.items() < contents(opened(path)).items() < EXPECTED["ocdbt"].items()


def test_an_aggregate_file_without_its_arrays_is_not_whole(tmp_path):
    path = copy("aggregate", tmp_path)
    shutil.rmtree(path / "params.w")
    assert "'params.w', which is not beside it" in str(opened(path).problem())
    assert contents(opened(path)).keys() == {"params/b"}


def test_a_missing_item_is_named(tmp_path):
    path = copy("items/20", tmp_path)
    shutil.rmtree(path / "opt_state")
    assert "opt_state is missing" in str(opened(path).problem())
    assert contents(opened(path)).keys() == {k for k in EXPECTED["items/20"] if k[0] == "p"}


def test_a_tree_within_another_handlers_item_is_read_and_checked(tmp_path):
    path = copy("items/20", tmp_path)
    shutil.copytree(JAX / "plain", path / "rng/key")
    handlers = json.loads((path / "_CHECKPOINT_METADATA").read_text())["item_handlers"]
    edit(path / "_CHECKPOINT_METADATA", item_handlers=handlers | {"rng": "RandomKeyHandler"})
    assert contents(opened(path))["rng/key/noise"] == EXPECTED["plain"]["noise"]
    (path / "rng/key/noise/0.0").unlink()
    assert "noise/0.0 is missing" in str(opened(path).problem())


def test_a_damaged_node_of_the_index_costs_only_the_keys_below_it(tmp_path):
    path = copy("deep", tmp_path)
    (data,) = (path / "d").iterdir()
    flip(data, data.read_bytes().index(b"\x0c\xdb\x20\xde") + 20)
    checkpoint = opened(path)
    assert "does not match its checksum" in str(checkpoint.problem())
    assert {}.items() < contents(checkpoint).items() < EXPECTED["deep"].items()


@pytest.mark.parametrize(
    ("place", "file", "position", "name"),
    [
        ("plain-raw", "large/c/1/0", -9, "large"),
        ("t5x/checkpoint_1000", "target.wi.kernel/0.0", -6, "optimizer/target/wi/kernel"),
    ],
)
def test_check_verifies_the_checksums_of_shard_indexes_and_gzip(
    tmp_path, place, file, position, name
):
    path = copy(place, tmp_path)
    assert damage(path) == {}
    flip(path / file, position)
    assert damage(path).keys() == {name}
    assert "check" in damage(path)[name]


@pytest.mark.parametrize("place", ["ocdbt", "items/20"])
@pytest.mark.parametrize("part", ["manifest.ocdbt", "d/*"])
def test_the_index_of_one_process_is_verified_but_a_restore_does_not_need_it(tmp_path, place, part):
    path = copy(place, tmp_path)
    assert opened(path).audit().warnings == ()
    for file in sorted(path.glob("**/ocdbt.process_0"))[-1].glob(part):
        for node in re.finditer(rb"\x0c\xdb(\x3a\x2a|\x20\xde)", file.read_bytes()):
            flip(file, node.start() + 20)
    verified = verify(opened(path), lambda _: None)
    assert verified.whole
    assert re.search("process_0.*does not match its checksum", verified.inventory.warnings[0])


def test_check_does_not_claim_a_checksum_for_zstd_but_finds_a_short_chunk(tmp_path):
    assert not any(v.tensor.is_checksummed() for v in open_checkpoint(JAX / "ocdbt"))
    chunk = copy("plain", tmp_path) / "noise/0.0"
    chunk.write_bytes(chunk.read_bytes()[:-1])
    assert "ends early" in damage(tmp_path / "plain")["noise"]


def test_a_manifest_cannot_name_a_file_outside_its_folder(tmp_path):
    path = copy("ocdbt", tmp_path)
    (node,) = (path / "d").iterdir()
    shutil.copy(node, tmp_path / node.name[1:])
    data = (path / "manifest.ocdbt").read_bytes()
    body = zstandard.decompress(data[14:-4]).replace(b"d/" + node.name[:1].encode(), b"../")
    data = data[:4] + (len(body) + 18).to_bytes(8, "little") + b"\0\0" + body
    (path / "manifest.ocdbt").write_bytes(data + checksums.crc32c(data).to_bytes(4, "little"))
    assert "outside its folder" in str(opened(path).problem())
    assert contents(opened(path)) == {}


def test_a_placeholder_cannot_name_an_array_outside_its_folder(tmp_path):
    path = copy("aggregate", tmp_path)
    shutil.copytree(path / "params.w", tmp_path / "other")
    tree = path / "checkpoint"
    tree.write_bytes(tree.read_bytes().replace(b"params.w", b"../other"))
    assert "outside its folder" in str(opened(path)["params/w"].problem)


@pytest.mark.parametrize(
    ("changes", "code", "words"),
    [
        ({"shape": [1 << 20, 1 << 20], "chunks": [1, 1]}, "too_large", f"{limits.ABSENT_CHUNKS:,}"),
        ({"chunks": [1 << 20, 1 << 20]}, "incomplete", "too few for a chunk"),
        ({"compressor": {"id": "blosc"}}, "unsupported", "blosc"),
        ({"dtype": "|O"}, "unsupported", "|O"),
    ],
)
def test_an_array_that_cannot_be_read_says_why_and_fails_alone(tmp_path, changes, code, words):
    path = copy("plain", tmp_path)
    edit(path / "large/.zarray", **changes)
    problem = opened(path)["large"].problem
    assert (problem.code, words in str(problem)) == (code, True)
    assert contents(opened(path)).keys() == {"noise"}


def test_msgpack_that_is_nested_too_deeply_is_refused(tmp_path):
    (tmp_path / "checkpoint_1").write_bytes(b"\x81\xa1a" * 5000 + b"\0")
    with pytest.raises(CheckpointError, match="depth of its nesting"):
        opened(tmp_path / "checkpoint_1")
