import numpy as np
import pytest
import tensorflow.compat.v1 as tf

from tb_ckpt_plugin import CheckpointError, find_runs, open_checkpoint
from tests.formats.support import samples
from tests.formats.support.samples import contents, described, save_graph, tensorflow_values


def test_a_training_run_has_steps_slots_and_trainable_marks(tmp_path):
    with tf.Graph().as_default():
        weight = tf.Variable([1.0, 2.0], name="w")
        tf.Variable([3.0], name="frozen", trainable=False)
        step = tf.train.get_or_create_global_step()
        train = tf.train.AdamOptimizer().minimize(tf.reduce_sum(weight**2), step)
        saver = tf.train.Saver(write_version=1)
        with tf.Session() as session:
            session.run(tf.global_variables_initializer())
            for name in ("first", "second"):
                session.run(train)
                saver.save(session, str(tmp_path / name))

    ((first, second),) = find_runs(tmp_path).values()
    assert [(c.name, c.step) for c in (first, second)] == [("first", 1), ("second", 2)]
    assert (first["w"].trainable, first["frozen"].trainable) == (True, False)
    assert (first["w/Adam_1"].role, first["w/Adam_1"].slot_of) == ("optimizer", "w")
    assert open_checkpoint(tmp_path / "first.meta").source == first.source


def test_a_table_of_many_blocks_and_the_extremes_of_each_integer(tmp_path):
    values = {f"layer_{n}/w": np.full((300, 100), n, np.float32) for n in range(12)}
    for name in ("int8", "int16", "uint16", "int32", "int64"):
        values[name] = np.array([np.iinfo(name).min, 0, np.iinfo(name).max], name)
    values["complex128"] = np.array([1 + 2j])
    saved = save_graph(tmp_path / "model", values, version=1)
    checkpoint = open_checkpoint(saved)
    assert contents(checkpoint) == described(tensorflow_values(saved))
    assert len({check for variable in checkpoint for check in variable.tensor.checks()}) > 3


def test_a_damaged_block_hides_no_other(tmp_path):
    values = {name: np.full(100_000, n, np.float32) for n, name in enumerate("abc", 1)}
    path = tmp_path / "model"
    save_graph(path, values, version=1)
    data = bytearray(path.read_bytes())
    start = data.index(values["b"].tobytes())
    data[start - 30 : start] = b"\xff" * 30
    path.write_bytes(data)
    samples.settle(tmp_path)

    checkpoint = open_checkpoint(path)
    assert "is malformed" in str(checkpoint.problem())
    assert contents(checkpoint).keys() == {"a", "c", "parts"}
    with pytest.raises(CheckpointError, match="b is listed, but its values are not"):
        checkpoint["b"][0]


def test_a_damaged_header_does_not_pass_for_an_empty_tensor(tmp_path):
    path = tmp_path / "model"
    save_graph(path, {"counts": np.ones(77, np.int16)}, version=1)
    path.write_bytes(path.read_bytes().replace(b"\x12\x02\x08\x4d", b"\x12\x02\x08\x00", 1))
    samples.settle(tmp_path)
    checkpoint = open_checkpoint(path)
    assert "checksum" in str(checkpoint.problem())
    with pytest.raises(CheckpointError, match="does not fit its shape"):
        checkpoint["counts"][...]
