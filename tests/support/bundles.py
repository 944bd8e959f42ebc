"""Checkpoints written by TensorFlow, and ways to rewrite their indexes as it never would."""

import os
import struct
from pathlib import Path

import cramjam
import google_crc32c
import numpy as np
import tensorflow as tf

from tb_ckpt_plugin import open_checkpoint
from tb_ckpt_plugin.formats.tensorflow import messages
from tb_ckpt_plugin.formats.tensorflow.table import MAGIC, Table
from tb_ckpt_plugin.storage import files


def save(prefix, tensors):
    """Write `tensors` under exactly these keys, with the op that every TensorFlow saver uses."""
    Path(prefix).parent.mkdir(parents=True, exist_ok=True)
    values = [tf.constant(value) for value in tensors.values()]
    tf.raw_ops.SaveV2(
        prefix=str(prefix),
        tensor_names=list(tensors),
        shape_and_slices=[""] * len(values),
        tensors=values,
    )
    return str(prefix)


def opened(prefix, tensors):
    return open_checkpoint(save(prefix, tensors))


def save_in_parts(prefix, key, whole, parts):
    """`parts` are tuples of slices that tile `whole`."""
    lengths = " ".join(map(str, whole.shape))
    specs = [":".join(f"{s.start},{s.stop - s.start}" for s in part) for part in parts]
    tf.raw_ops.SaveV2(
        prefix=str(prefix),
        tensor_names=[key] * len(parts),
        shape_and_slices=[f"{lengths} {spec}" for spec in specs],
        tensors=[tf.constant(whole[part]) for part in parts],
    )
    return str(prefix)


def random_parts(shape, random, cuts=4):
    """Uneven boxes that tile `shape`."""
    parts = [tuple(slice(0, length) for length in shape)]
    for _ in range(cuts if shape else 0):
        part = parts.pop(random.integers(len(parts)))
        axis = random.integers(len(shape))
        start, stop = part[axis].start, part[axis].stop
        middle = int(random.integers(start + 1, stop)) if stop - start > 1 else stop
        halves = [
            half for half in (slice(start, middle), slice(middle, stop)) if half.stop > half.start
        ]
        parts += [(*part[:axis], half, *part[axis + 1 :]) for half in halves] or [part]
    return parts


def normal(*shape, seed=0, dtype=np.float32):
    return np.random.default_rng(seed).standard_normal(shape).astype(dtype)


def age(folder):
    """Date every file an hour back, so that damage is not mistaken for a save under way."""
    for path in Path(folder).rglob("*"):
        past = path.lstat().st_mtime - 3600
        os.utime(path, (past, past), follow_symlinks=False)


def flip(path, position):
    data = bytearray(Path(path).read_bytes())
    data[position] ^= 0x10
    Path(path).write_bytes(data)


def records_of(prefix):
    return list(Table(files.look_up(f"{prefix}.index")).records())


def varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def masked_crc(data):
    crc = google_crc32c.value(bytes(data))
    return ((crc >> 15 | crc << 17) + 0xA282EAD8) % 2**32


def write_index(prefix, records, *, snappy=False, per_block=1000, alter=lambda block: block):
    """A table with sound checksums. `alter` may change each data block before it is summed."""
    out = bytearray()

    def pack(pairs):
        body, restarts = b"", b""
        for key, value in pairs:
            restarts += struct.pack("<I", len(body))
            body += b"\0" + varint(len(key)) + varint(len(value)) + key + value
        return body + (restarts or bytes(4)) + struct.pack("<I", max(1, len(pairs)))

    def append(block, compress=False):
        stored = bytes(cramjam.snappy.compress_raw(block)) + b"\1" if compress else block + b"\0"
        handle = varint(len(out)) + varint(len(stored) - 1)
        out.extend(stored + struct.pack("<I", masked_crc(stored)))
        return handle

    chunks = [records[i : i + per_block] for i in range(0, len(records), per_block)]
    handles = [(chunk[-1][0], append(alter(pack(chunk)), snappy)) for chunk in chunks]
    footer = append(pack([])) + append(pack(handles))
    Path(f"{prefix}.index").write_bytes(out + footer.ljust(40, b"\0") + MAGIC)


def assert_same(ours, theirs):
    """Shape, type and every bit."""
    theirs = np.asarray(theirs, object if ours.dtype == object else None)
    assert (ours.shape, ours.dtype) == (theirs.shape, theirs.dtype)
    if ours.dtype == object:
        assert ours.tolist() == theirs.tolist()
    else:
        assert ours.tobytes() == theirs.tobytes()


def save_sparse(prefix, shape):
    """A float32 `w` of zeros that takes no room: TensorFlow's entry, enlarged over a hole."""
    save(prefix, {"w": normal(2, 2)})
    header, (key, stored) = records_of(prefix)
    entry = messages.parse("BundleEntry", stored, "")
    entry.shape = tf.TensorShape(shape).as_proto().SerializeToString()
    entry.size = 4 * int(np.prod(shape))
    write_index(prefix, [header, (key, entry.SerializeToString())])
    with open(f"{prefix}.data-00000-of-00001", "wb") as file:
        file.truncate(entry.size)
    return str(prefix)
