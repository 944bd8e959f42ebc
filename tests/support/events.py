"""Event files from TensorBoard's own writer, and the scalars of a run."""

import os
import time

import numpy as np
from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.compat.proto.summary_pb2 import Summary
from tensorboard.plugins.hparams.summary_v2 import hparams_pb
from tensorboard.summary.writer.record_writer import RecordWriter

from tb_ckpt_plugin.discovery.places import SearchRoot
from tb_ckpt_plugin.workspace.catalog import Catalog
from tb_ckpt_plugin.workspace.disk_cache import DiskCache
from tb_ckpt_plugin.workspace.run_scalars import RunScalars


def log(folder, points, began=1e9):
    """Appends (tag, step, value) points a second apart, to a file named after `began`."""
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / f"events.out.tfevents.{began:.0f}.host"
    with path.open("ab") as file:
        writer = RecordWriter(file)
        for count, (tag, step, value) in enumerate(points):
            summary = Summary(value=[Summary.Value(tag=tag, simple_value=value)])
            writer.write(
                Event(wall_time=began + count, step=step, summary=summary).SerializeToString()
            )
    return path


def log_hparams(folder, values):
    summary = Summary.FromString(hparams_pb(values).SerializeToString())
    with (folder / "events.out.tfevents.1.host").open("ab") as file:
        RecordWriter(file).write(Event(wall_time=1, summary=summary).SerializeToString())


def save_all(folder, names):
    folder.mkdir(parents=True, exist_ok=True)
    for position, name in enumerate(names):
        np.savez(folder / name, w=np.full(3, float(position)))


def set_dates_to_now(folder):
    """As a clone does: in a burst, and in an order that has nothing to do with the training."""
    for position, path in enumerate(sorted(folder.rglob("*"), reverse=True)):
        os.utime(path, ns=(time.time_ns() + position * 10**6,) * 2)


def scalars_of(logdir, run=None):
    catalog = Catalog([SearchRoot(str(logdir))], DiskCache())
    catalog.scan()
    return RunScalars(catalog.run(run or catalog.run_names[0]))


def values_of(placed):
    return {name: value.value for name, value in placed.values.items()}
