"""Eight clients beside a real CheckpointManager that saves, overwrites and deletes flat out."""

import io
import json
import random
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import psutil
import tensorflow as tf

from tests.support.tensorboard import serve

SECONDS = 8
EXPECTED_ERRORS = {"gone", "being_written", "changed", "not_found"}


class Trainer:
    """Every element of every tensor holds the number of its save. `w` spans several shards."""

    def __init__(self, folder):
        self.variables = {"w": tf.Variable(tf.zeros((60, 100))), "b": tf.Variable(tf.zeros(50))}
        self.saver = tf.train.Checkpoint(**self.variables)
        self.manager = tf.train.CheckpointManager(self.saver, str(folder), max_to_keep=3)
        policy = tf.train.experimental.MaxShardSizePolicy(max_shard_size=8000)
        self.options = tf.train.CheckpointOptions(experimental_sharding_callback=policy)
        self.latest, self.finished = str(folder / "latest"), 0

    def save(self):
        number = self.finished + 1
        for variable in self.variables.values():
            variable.assign(tf.fill(variable.shape, float(number)))
        self.manager.save(number, options=self.options)
        self.saver.write(self.latest, self.options)
        self.finished = number


def browse(server, trainer, stop, seed):
    chance, seen = random.Random(seed), Counter()

    def ask(route, **parameters):
        status, _, body = server.finished(route, run="run", **parameters)
        if status != 200:
            assert status < 500, body
            assert json.loads(body)["error"]["code"] in EXPECTED_ERRORS, body
            return None
        seen[route] += 1
        return np.load(io.BytesIO(body)) if route == "slice" else json.loads(body)

    while not stop.is_set():
        listed = [c["name"] for run in ask("runs")["runs"] for c in run["checkpoints"]]
        assert all(name == "latest" or name.removeprefix("ckpt-").isdigit() for name in listed)
        name, oldest = chance.choice([listed[-1], "latest"]), trainer.finished

        def assert_one_save(low, high, name=name, oldest=oldest):
            assert low == high, f"{name} mixes saves"
            assert low >= oldest if name == "latest" else low == int(name[5:]), f"{name} is stale"

        if (values := ask("slice", checkpoint=name, variable="w", format="npy")) is not None:
            assert_one_save(values.min(), values.max())
        if answer := ask("summary", checkpoint=name, variable="w"):
            assert_one_save(*(answer["result"]["summary"][end] for end in ("min", "max")))
        if answer := ask("compare", checkpoint=listed[-1], run_b="run", checkpoint_b="latest"):
            assert len({row["max_abs"] for row in answer["result"]["rows"]}) == 1
        if seed == 0 and (answer := ask("history", series="ckpt")):
            assert not [f for f in answer["result"]["findings"] if f["severity"] != "info"]
    return seen


def test_browsing_beside_a_trainer(tmp_path):
    trainer = Trainer(tmp_path / "run")
    trainer.save()
    with serve("--logdir", tmp_path) as server:
        process = psutil.Process(server.process.pid)

        def session(seconds):
            stop, end = threading.Event(), time.monotonic() + seconds
            with ThreadPoolExecutor(8) as pool:
                clients = [pool.submit(browse, server, trainer, stop, seed) for seed in range(8)]
                try:
                    while time.monotonic() < end:
                        trainer.save()
                finally:
                    stop.set()
            seen = sum((client.result() for client in clients), Counter())
            time.sleep(0.5)
            return seen, np.array(
                [process.memory_info().rss >> 20, process.num_threads(), process.num_fds()]
            )

        _, warm = session(SECONDS / 3)
        seen, after = session(SECONDS)
        assert "Traceback" not in server.log
    assert min(seen[route] for route in ("slice", "summary", "compare")) > 0, seen
    assert (after - warm <= [30, 6, 2]).all(), (warm, after)
