"""Bundles as TensorFlow writes them, with TensorFlow's reader as the oracle."""

import os
import pickle
import struct

import ml_dtypes
import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, basic_indices

from tb_ckpt_plugin import CheckpointError, open_checkpoint
from tb_ckpt_plugin.formats.tensorflow import messages
from tb_ckpt_plugin.formats.tensorflow.table import Table
from tb_ckpt_plugin.storage import files
from tests.support import bundles
from tests.support.bundles import assert_same, normal, opened, save

TYPES = [np.dtype(code) for code in "?bhiqBHIQefdFD"] + [
    np.dtype(getattr(ml_dtypes, name))
    for name in (
        *("bfloat16", "float8_e5m2", "float8_e4m3fn", "float8_e4m3fnuz", "float8_e4m3b11fnuz"),
        *("float8_e5m2fnuz", "float4_e2m1fn", "int4", "uint4", "int2", "uint2"),
    )
]


def assert_agrees_with_tensorflow(prefix):
    reader, checkpoint = tf.train.load_checkpoint(str(prefix)), open_checkpoint(prefix)
    shapes = {key: tuple(shape) for key, shape in reader.get_variable_to_shape_map().items()}
    assert checkpoint.shapes() == shapes
    assert {variable.key: variable.shape for variable in checkpoint} == shapes
    for key in shapes:
        assert_same(checkpoint[key][...], reader.get_tensor(key))
    return checkpoint


@pytest.mark.parametrize("dtype", TYPES, ids=str)
def test_every_type_as_matrix_scalar_and_empty(tmp_path, dtype):
    values = (normal(5, 7) * 3).astype(np.int8 if "int" in dtype.name else float).astype(dtype)
    save(
        tmp_path / "c",
        {"a": "x", "matrix": values, "scalar": values[1, 2, ...], "empty": values[:0]},
    )
    assert assert_agrees_with_tensorflow(tmp_path / "c")["matrix"].dtype == dtype


def test_quantised_types_are_plain_integers(tmp_path):
    kinds = (tf.qint8, tf.quint8, tf.qint16, tf.quint16, tf.qint32)
    checkpoint = opened(tmp_path / "c", {k.name: tf.constant([1, 2, 100], k) for k in kinds})
    for kind in kinds:
        assert_same(checkpoint[kind.name][...], np.array([1, 2, 100], kind.name[1:]))


def test_strings_keep_every_byte(tmp_path):
    words = np.array(
        [[b"", b"nul\0\0", "词".encode()], [b"\xff\xfe", b"x" * 200, b"y" * 70_000]], object
    )
    save(tmp_path / "c", {"words": words, "one": b"end\0", "none": np.empty((0, 2), object)})
    checkpoint = assert_agrees_with_tensorflow(tmp_path / "c")
    assert checkpoint["words"][::-1, 1].tolist() == [b"x" * 200, b"nul\0\0"]


def test_max_shard_size_cuts_boxes_across_shards(tmp_path):
    policy = tf.train.experimental.MaxShardSizePolicy(max_shard_size=2300)
    options = tf.train.CheckpointOptions(experimental_sharding_callback=policy)
    prefix = tf.train.Checkpoint(w=tf.Variable(normal(3, 5, 700))).save(tmp_path / "c", options)
    checkpoint = assert_agrees_with_tensorflow(prefix)
    assert len({piece.file for piece in checkpoint["w"].tensor.stored()}) > 10
    assert_same(checkpoint["w"][1:, ::2, 650:3:-7], normal(3, 5, 700)[1:, ::2, 650:3:-7])


def test_a_saver_with_partitioned_variables(tmp_path):
    v1 = tf.compat.v1
    with tf.Graph().as_default(), v1.Session() as session:
        v1.get_variable("emb", [20_000, 7], partitioner=v1.fixed_size_partitioner(3))
        v1.get_variable("wide", [2, 600], partitioner=v1.fixed_size_partitioner(4, axis=1))
        session.run(v1.global_variables_initializer())
        prefix = v1.train.Saver(sharded=True).save(session, str(tmp_path / "model.ckpt"))
    checkpoint = assert_agrees_with_tensorflow(prefix)
    assert [(v.name, len([*v.tensor.stored()]), v.trainable) for v in checkpoint] == [
        ("emb", 3, True),
        ("wide", 4, True),
    ]


def test_a_saved_model_and_a_hash_table(tmp_path):
    module = tf.Module()
    module.w = tf.Variable(normal(4, 3))
    module.table = tf.lookup.experimental.MutableHashTable(tf.string, tf.int64, -1)
    module.table.insert(["a", "b"], tf.constant([1, 2], tf.int64))
    tf.saved_model.save(module, str(tmp_path / "export"))
    checkpoint = assert_agrees_with_tensorflow(tmp_path / "export/variables/variables")
    assert {"w", "table/table-keys", "table/table-values"} < {v.name for v in checkpoint}
    assert open_checkpoint(tmp_path / "export").path == checkpoint.path


def test_an_index_of_many_blocks(tmp_path):
    prefix = save(tmp_path / "c", {f"{i}/{'long' * 30}{i}": np.int32(i) for i in range(6000)})
    assert len(Table(files.look_up(f"{prefix}.index")).data_blocks()) > 2
    assert_agrees_with_tensorflow(prefix)


def test_a_snappy_index(tmp_path):
    prefix = save(tmp_path / "c", {f"layer_{i}/kernel": normal(3, 2, seed=i) for i in range(50)})
    bundles.write_index(prefix, bundles.records_of(prefix), snappy=True, per_block=20)
    assert len(assert_agrees_with_tensorflow(prefix).variables) == 50


def test_a_big_endian_bundle(tmp_path):
    values = normal(3, 4)
    prefix = save(tmp_path / "c", {"w": values})
    (_, header), (key, stored) = bundles.records_of(prefix)
    data = values.astype(">f4").tobytes()
    entry = messages.parse("BundleEntry", stored, "")
    entry.crc32c = bundles.masked_crc(data)
    bundles.write_index(prefix, [(b"", header + b"\x10\x01"), (key, entry.SerializeToString())])
    (tmp_path / "c.data-00000-of-00001").write_bytes(data)
    assert_same(assert_agrees_with_tensorflow(prefix)["w"][1:, ::2], values[1:, ::2])


def test_a_variant_is_listed_with_a_note(tmp_path):
    iterator = iter(tf.data.Dataset.range(5))
    checkpoint = open_checkpoint(
        tf.train.Checkpoint(it=iterator, w=tf.Variable(2.0)).save(tmp_path / "c")
    )
    [variant] = [v for v in checkpoint if v.type_name == "variant"]
    assert variant.role == "other"
    with pytest.raises(CheckpointError, match="dataset iterator"):
        variant[...]
    assert checkpoint["w"][...] == 2
    assert checkpoint.problem() is None


def test_an_index_without_its_data_still_lists(tmp_path):
    prefix = tf.train.Checkpoint(net=tf.train.Checkpoint(w=tf.Variable(normal(4, 3)))).save(
        tmp_path / "c"
    )
    os.remove(f"{prefix}.data-00000-of-00001")
    checkpoint = open_checkpoint(prefix)
    assert checkpoint["net/w"].shape == (4, 3)
    with pytest.raises(CheckpointError, match=r"data-00000-of-00001 is missing"):
        checkpoint["net/w"][0]


@settings(max_examples=150)
@given(
    shape=array_shapes(min_dims=0, max_dims=4, min_side=0, max_side=9),
    dtype=st.sampled_from([*TYPES, "object"]),
    seed=st.integers(0, 1000),
    data=st.data(),
)
def test_any_selection_equals_that_of_the_whole(tmp_path_factory, shape, dtype, seed, data):
    random = np.random.default_rng(seed)
    whole = np.asarray(random.integers(0, 100, shape), np.int8)
    whole = whole.astype(bytes).astype(object) if dtype == "object" else whole.astype(dtype)
    prefix = tmp_path_factory.mktemp("parts") / "c"
    if whole.size and shape:
        bundles.save_in_parts(prefix, "w", whole, bundles.random_parts(shape, random, seed % 7))
    else:
        save(prefix, {"w": whole})
    variable = open_checkpoint(prefix)["w"]
    for _ in range(5):
        index = data.draw(basic_indices(shape, allow_newaxis=True))
        assert_same(variable[index], whole[index])


@pytest.mark.parametrize("shape", [(16384, 16384), (262144, 1024), (131072, 2048)])
def test_a_window_of_a_gibibyte_reads_under_a_mebibyte(tmp_path, local_reads, shape):
    prefix = bundles.save_sparse(tmp_path / "c", shape)
    with open(f"{prefix}.data-00000-of-00001", "r+b") as file:
        file.seek((9001 * shape[1] + 502) * 4)
        file.write(struct.pack("<f", 7.5))
    local_reads.clear()
    window = open_checkpoint(prefix)["w"][9000:9064, 500:564]
    assert (window[1, 2], window.sum()) == (7.5, 7.5)
    assert sum(local_reads) < 1 << 20


def test_checkpoints_and_variables_survive_pickling(tmp_path):
    checkpoint = pickle.loads(pickle.dumps(opened(tmp_path / "c-7", {"w": normal(3, 4)})))
    assert checkpoint.step == 7
    variable = checkpoint["w"]
    assert_same(np.asarray(pickle.loads(pickle.dumps(variable))), normal(3, 4))
