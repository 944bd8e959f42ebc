"""Everything that trips TensorFlow's own reader. Ours gives the right values or names the cause.

More rounds of mutation:  MUTATIONS=100000 pytest tests/formats/tensorflow/test_bundle_damage.py
"""

import os
import random
import shutil
import subprocess
import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf

from tb_ckpt_plugin import CheckpointError, find_runs, limits, open_checkpoint, summarize
from tb_ckpt_plugin.analysis.health.integrity import verify
from tb_ckpt_plugin.formats.tensorflow import messages
from tests.support import bundles
from tests.support.bundles import age, assert_same, flip, normal, opened, save

ROUNDS = int(os.environ.get("MUTATIONS", "400"))
TENSORS = {
    "a": normal(30, 20),
    "b": normal(50, seed=1),
    "words": np.array([b"one", b"three"], object),
}


@pytest.fixture
def prefix(tmp_path):
    return save(tmp_path / "c", TENSORS)


def data_of(prefix):
    return f"{prefix}.data-00000-of-00001"


def read_everything(prefix):
    """Values by key, or the error in their place."""
    found = {}
    for variable in open_checkpoint(prefix):
        try:
            found[variable.key] = variable[(slice(1000),) * len(variable.shape)]
        except CheckpointError as error:
            found[variable.key] = error
    return found


@pytest.mark.parametrize("size", [0, 20, 47, 48, 100])
def test_a_truncated_index_is_named(prefix, tmp_path, size):
    os.truncate(f"{prefix}.index", size)
    with pytest.raises(CheckpointError, match="being written"):
        open_checkpoint(prefix)
    age(tmp_path)
    with pytest.raises(CheckpointError, match=r"^\S+c\.index is cut short"):
        open_checkpoint(prefix)


def test_truncated_data_spares_what_is_there(prefix, tmp_path):
    os.truncate(data_of(prefix), 2450)
    age(tmp_path)
    found = read_everything(prefix)
    assert_same(found["a"], TENSORS["a"])
    assert "data-00000-of-00001 is cut short" in str(found["b"])
    assert open_checkpoint(prefix).problem().code == "incomplete"


def test_a_missing_shard_spares_the_others(tmp_path):
    policy = tf.train.experimental.MaxShardSizePolicy(max_shard_size=2400)
    saver = tf.train.Checkpoint(a=tf.Variable(normal(30, 20)), b=tf.Variable(normal(20, 30)))
    prefix = saver.write(
        str(tmp_path / "c"), tf.train.CheckpointOptions(experimental_sharding_callback=policy)
    )
    lost = open_checkpoint(prefix)["b"].tensor.file.path
    os.remove(lost)
    checkpoint = open_checkpoint(prefix)
    assert_same(checkpoint["a"][...], normal(30, 20))
    with pytest.raises(CheckpointError, match=f"{lost} is missing"):
        checkpoint["b"][...]


def test_a_missing_index(prefix):
    os.remove(f"{prefix}.index")
    with pytest.raises(CheckpointError, match=r"c\.index is missing"):
        open_checkpoint(prefix)


def test_a_flipped_data_byte_spoils_only_its_tensor(prefix):
    flip(data_of(prefix), 100)
    found = read_everything(prefix)
    assert "do not match their checksum" in str(found["a"])
    assert_same(found["b"], TENSORS["b"])
    assert list(verify(open_checkpoint(prefix), lambda share: None).damaged) == ["a"]


def test_every_flip_in_a_string_tensor_is_noticed(prefix):
    for position in range(2600, os.path.getsize(data_of(prefix))):
        flip(data_of(prefix), position)
        os.utime(data_of(prefix), (position, position))
        assert isinstance(read_everything(prefix)["words"], CheckpointError)
        flip(data_of(prefix), position)


def test_every_flip_in_an_index_is_harmless_or_refused(prefix):
    refused = 0
    for position in range(os.path.getsize(f"{prefix}.index")):
        flip(f"{prefix}.index", position)
        try:
            found = read_everything(prefix)
        except CheckpointError as error:
            refused += "c.index" in str(error) or pytest.fail(str(error))
        else:
            for key, values in TENSORS.items():
                assert_same(found[key], values)
        flip(f"{prefix}.index", position)
    assert refused > 100


def test_a_flip_in_a_large_index_never_shortens_the_list(tmp_path):
    prefix = save(tmp_path / "c", {f"{i}/{'long' * 30}{i}": np.int8(1) for i in range(5000)})
    for position in range(1000, os.path.getsize(f"{prefix}.index") - 1000, 70_000):
        flip(f"{prefix}.index", position)
        with pytest.raises(CheckpointError, match="does not match its checksum"):
            open_checkpoint(prefix)
        flip(f"{prefix}.index", position)


def mutated(data, chance):
    changed = bytearray(data)
    for _ in range(chance.choice((1, 1, 3))):
        at = chance.randrange(len(changed))
        new = chance.choice(
            (chance.randbytes(1), bytes([changed[at] ^ 1]), b"\0", b"\xff" * 9 + b"\1")
        )
        changed[at : at + chance.choice((1, len(new)))] = new
    return bytes(changed)


@pytest.fixture
def rich_prefix(tmp_path):
    """With an object graph, slots, partitions, shards, strings and a step."""
    import keras

    model = keras.Sequential([keras.Input((30,)), keras.layers.Dense(20)])
    optimizer = keras.optimizers.Adam()
    optimizer.build(model.trainable_variables)
    saver = tf.train.Checkpoint(model=model, optimizer=optimizer, words=tf.Variable(["a", "bc"]))
    policy = tf.train.experimental.MaxShardSizePolicy(max_shard_size=2000)
    return saver.save(
        str(tmp_path / "c"), tf.train.CheckpointOptions(experimental_sharding_callback=policy)
    )


def test_a_wrong_index_with_sound_checksums_never_crashes(rich_prefix):
    records, original = bundles.records_of(rich_prefix), read_everything(rich_prefix)
    tracemalloc.start()
    for seed in range(ROUNDS):
        chance = random.Random(seed)
        bundles.write_index(
            rich_prefix, records, snappy=seed % 4 == 0, alter=lambda b, c=chance: mutated(b, c)
        )
        try:
            found = read_everything(rich_prefix)
        except CheckpointError as error:
            assert rich_prefix in str(error), seed  # noqa: PT017
            continue
        errors = [values for values in found.values() if isinstance(values, CheckpointError)]
        assert errors or len(found) >= len(original), seed
        for key in found.keys() & original.keys():
            if not isinstance(found[key], CheckpointError) and found[key].dtype != object:
                assert found[key].tobytes() == original[key].tobytes(), (seed, key)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 50 << 20


def test_a_wrong_object_graph_never_hides_a_variable(rich_prefix, tmp_path):
    original = read_everything(rich_prefix)
    graph = original["_CHECKPOINTABLE_OBJECT_GRAPH"].item()
    for seed in range(ROUNDS):
        wrong = {**original, "_CHECKPOINTABLE_OBJECT_GRAPH": mutated(graph, random.Random(seed))}
        checkpoint = opened(tmp_path / "wrong", wrong)
        assert {v.key for v in checkpoint} == original.keys(), seed
        assert len({v.name for v in checkpoint}) == len(original), seed
        assert all(v.slot_of in checkpoint for v in checkpoint if v.slot_of), seed


def rewrite_entry(prefix, key, **fields):
    records = dict(bundles.records_of(prefix))
    entry = messages.parse("BundleEntry", records[key], "")
    for name, value in fields.items():
        setattr(entry, name, value)
    bundles.write_index(prefix, list({**records, key: entry.SerializeToString()}.items()))


def test_a_type_from_the_future_spares_the_rest(prefix):
    rewrite_entry(prefix, b"a", dtype=77)
    found = read_everything(prefix)
    assert "type number 77" in str(found["a"])
    assert_same(found["b"], TENSORS["b"])


def test_an_absurd_shape_is_refused_before_any_allocation(prefix):
    rewrite_entry(prefix, b"a", shape=tf.TensorShape([2**20, 2**20]).as_proto().SerializeToString())
    assert "does not fit its shape" in str(read_everything(prefix)["a"])
    rewrite_entry(prefix, b"a", shape=tf.TensorShape([2**31, 2**31]).as_proto().SerializeToString())
    with pytest.raises(CheckpointError, match="over the limit"):
        open_checkpoint(prefix).shapes()


@pytest.mark.parametrize("limit", ["HEADER_BYTES", "VARIABLES", "NAME_BYTES"])
def test_limits_on_an_index(prefix, monkeypatch, limit):
    monkeypatch.setattr(limits, limit, 2)
    with pytest.raises(CheckpointError, match=r"c\.index: .* over the limit of 2"):
        open_checkpoint(prefix)


def test_a_snappy_block_that_claims_gigabytes(prefix, monkeypatch):
    monkeypatch.setattr(
        "cramjam.snappy.compress_raw", lambda block: bundles.varint(2**32 - 1) + block
    )
    bundles.write_index(prefix, bundles.records_of(prefix), snappy=True)
    with pytest.raises(CheckpointError, match="over the limit"):
        open_checkpoint(prefix)


def test_incomplete_slices(tmp_path):
    parts = [(slice(0, 2), slice(0, 3)), (slice(3, 4), slice(0, 3))]
    prefix = bundles.save_in_parts(tmp_path / "c", "w", normal(4, 3), parts)
    assert "do not make up the shape [4, 3]" in str(read_everything(prefix)["w"])


def test_a_key_that_is_not_utf8(tmp_path):
    checkpoint = opened(tmp_path / "c", {b"caf\xe9": normal(2), "plain": normal(3)})
    assert checkpoint.shapes() == {"caf\\xe9": (2,), "plain": (3,)}
    assert_same(checkpoint["caf\\xe9"][...], normal(2))


def test_deleted_or_overwritten_after_opening(prefix):
    checkpoint = open_checkpoint(prefix)
    assert_same(checkpoint["a"][0], TENSORS["a"][0])
    save(prefix, {**TENSORS, "a": TENSORS["a"] + 1})
    os.utime(data_of(prefix), (1, 1))
    with pytest.raises(CheckpointError, match="was rewritten"):
        checkpoint["a"][0]
    os.remove(data_of(prefix))
    with pytest.raises(CheckpointError, match="is gone"):
        summarize(checkpoint["b"])


@pytest.mark.parametrize(
    "name",
    ["实验 一", "a*b?c:d%e[", "run[1]", "lr=[0.1,0.2]", "back\\slash", os.fsdecode(b"caf\xe9")],
)
def test_awkward_folder_names(prefix, tmp_path, name):
    folder = tmp_path / "logs" / name
    folder.mkdir(parents=True)
    for path in tmp_path.glob("c.*"):
        shutil.move(path, folder)
    assert_same(open_checkpoint(folder)["a"][...], TENSORS["a"])
    assert list(find_runs(tmp_path / "logs")) == [name.replace("\udce9", "\\xe9")]


def test_a_tensor_larger_than_the_room_left(tmp_path):
    prefix = save(tmp_path / "c", {"w": np.ones((10_000, 10_000), np.float32)})
    script = f"""
import resource
from tb_ckpt_plugin import CheckpointError, open_checkpoint, summarize
checkpoint = open_checkpoint({prefix!r})
summarize(open_checkpoint({prefix!r})["w"])  # Starts the threads, whose stacks count too.
used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + 200 * 2**20,) * 2)
print(summarize(checkpoint["w"]).mean)
try:
    checkpoint["w"][...]
except CheckpointError as error:
    print(error)
"""
    output = subprocess.check_output([sys.executable, "-c", script], text=True)
    Path(data_of(prefix)).unlink()
    assert output == "1.0\n[10000, 10000] of w does not fit in memory; select less\n"


def test_eight_threads_share_one_checkpoint(prefix):
    checkpoint = open_checkpoint(prefix)
    with ThreadPoolExecutor(8) as pool:
        rows = list(pool.map(lambda i: checkpoint["a"][i % 30], range(600)))
    assert_same(np.stack(rows), np.tile(TENSORS["a"], (20, 1)))
