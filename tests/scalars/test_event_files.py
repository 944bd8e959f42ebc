import subprocess
import sys

import fsspec
import numpy as np
import pytest
import tensorflow as tf
from tensorboard.plugins.hparams import api as hparams

from tb_ckpt_plugin.scalars.beside import thinned
from tb_ckpt_plugin.scalars.event_files import read_events
from tb_ckpt_plugin.storage import files
from tests.support.events import log, save_all, scalars_of, values_of


def read(path):
    return read_events(files.look_up(str(path)))


def losses(steps):
    return [("loss", step, step / 4) for step in steps]


def test_tensor_summaries_among_images_which_are_not_read(tmp_path, local_reads):
    noise = np.random.default_rng(0).random((1, 300, 300, 3))
    with tf.summary.create_file_writer(str(tmp_path)).as_default():
        hparams.hparams({"lr": 0.5, "optimizer": "adam", "nesterov": True, "note": "x" * 3000})
        for step in range(12):
            tf.summary.image("samples", noise, step)
            tf.summary.histogram("weights", noise[0, 0], step)
            tf.summary.text("note", "1.5", step)
            tf.summary.scalar("loss", np.nan if step == 5 else step / 2, step)
        tf.summary.flush()
    [path] = tmp_path.iterdir()
    events = read(path)
    assert list(events.scalars) == ["loss"]
    expected = [np.nan if step == 5 else step / 2 for step in range(12)]
    np.testing.assert_array_equal(events.scalars["loss"].values, expected)
    assert events.hparams == {"lr": 0.5, "optimizer": "adam", "nesterov": True, "note": "x" * 3000}
    assert sum(local_reads) < path.stat().st_size / 5


def test_scalars_that_tensorflow_1_merged_with_an_image(tmp_path):
    with tf.Graph().as_default(), tf.compat.v1.Session() as session:
        tf.compat.v1.summary.image("a", tf.random.uniform((1, 200, 200, 3)))
        tf.compat.v1.summary.scalar("loss", 0.25)
        with tf.compat.v1.summary.FileWriter(str(tmp_path), session.graph) as writer:
            for step in (3, 6):
                writer.add_summary(session.run(tf.compat.v1.summary.merge_all()), step)
    steps, values, _ = read(next(tmp_path.iterdir())).scalars["loss"]
    assert (list(steps), list(values)) == ([3, 6], [0.25, 0.25])


def test_a_growing_file_is_read_on_from_its_cut_record(tmp_path, local_reads):
    path = log(tmp_path, losses(range(3000)))
    whole = path.read_bytes()
    for size in (len(whole) - 130, len(whole) - 41, len(whole) - 1, len(whole)):
        path.write_bytes(whole[:size])
        local_reads.clear()
        events = read(path)
        assert events.problem is None
    assert list(events.scalars["loss"].steps) == list(range(3000))
    assert sum(local_reads) < 1000


def test_a_file_that_grows_while_it_is_read_and_one_that_is_replaced(tmp_path):
    listed = files.look_up(str(path := log(tmp_path, losses(range(5)))))
    log(tmp_path, losses(range(5, 9)))
    assert len(read_events(listed).scalars["loss"].steps) == 5
    path.unlink()
    assert list(read(log(tmp_path, losses(range(50, 70)))).scalars["loss"].steps)[:2] == [50, 51]


@pytest.mark.parametrize(("within", "kept", "said"), [(20, 9, "damaged records"), (1, 4, "up to")])
def test_damage_is_reported_and_never_gives_a_value(tmp_path, within, kept, said):
    path = log(tmp_path, losses(range(1, 11)))
    data = bytearray(path.read_bytes())
    data[len(data) // 10 * 4 + within] ^= 1
    path.write_bytes(data)
    events = read(path)
    steps, values, _ = events.scalars["loss"]
    assert (len(steps), list(values)) == (kept, list(steps / 4))
    assert said in events.problem


def test_100_000_points_give_exact_values_and_a_thin_curve(tmp_path):
    values = np.random.default_rng(0).random(100_000, np.float32)
    values[[31_007, 64_123]] = 50, np.nan
    log(tmp_path, [("loss", step, value) for step, value in enumerate(values, 1)])
    steps = (12_345, 50_001, 77_777, 100_000)
    save_all(tmp_path, [f"step_{step}.npz" for step in steps])
    placed = scalars_of(tmp_path).place()
    assert values_of(placed) == {f"step_{step}.npz": values[step - 1] for step in steps}
    thin_steps, thin = thinned(*placed.on_axis(), 2000)
    assert len(thin) <= 2000
    assert (thin_steps[thin == 50], thin_steps[np.isnan(thin)]) == (31_008, 64_124)


def test_a_remote_logdir(tmp_path):
    log(tmp_path / "run", losses(range(1, 21)))
    save_all(tmp_path / "run", ["step_10.npz", "step_20.npz"])
    fsspec.filesystem("memory").put(str(tmp_path / "run"), f"/{tmp_path.name}", recursive=True)
    placed = scalars_of(f"memory://{tmp_path.name}").place()
    assert values_of(placed) == {"step_10.npz": 2.5, "step_20.npz": 5}


def test_reading_imports_no_tensorflow(tmp_path):
    log(tmp_path, losses(range(1, 21)))
    save_all(tmp_path, ["step_10.npz", "step_20.npz"])
    command = ["-X", "importtime", "-c", "from tb_ckpt_plugin.cli.main import run; run()"]
    command += ["runs", tmp_path, "--pick", "best"]
    done = subprocess.run([sys.executable, *command], capture_output=True, text=True, check=True)
    assert done.stdout == f"{tmp_path / 'step_10.npz'}\n"
    assert " tensorflow\n" not in done.stderr
