"""Damages checkpoints at random, and checks what is owed for any input.

The tests run a few rounds. For more, under a cap on memory:

    python -m tests.formats.support.mutations SECONDS [SAMPLE ...]
"""

import faulthandler
import itertools
import json
import os
import pickle
import pickletools
import random
import re
import shutil
import struct
import sys
import tempfile
import time
import zipfile
from pathlib import Path
from typing import NamedTuple

from msgspec import to_builtins

from tb_ckpt_plugin import CheckpointError, open_checkpoint
from tb_ckpt_plugin.formats.tensorflow.table import Table
from tb_ckpt_plugin.questions.common import ListedVariable
from tb_ckpt_plugin.storage import checksums, files
from tests.formats.support import samples
from tests.formats.support.samples import LARGE, Sample

#: Reading more than this of one variable proves nothing further.
_MOST_BYTES = 16 << 20
_EDGES = (
    b"\0",
    b"\xff",
    b"\x7f",
    b"\x80",
    b"\xff" * 4,
    b"\xff\xff\xff\x7f",
    b"\xff" * 8,
    b"\0" * 8,
)
_ODD_VALUES = (None, True, -1, 1 << 70, float("nan"), "", "\ud800", "a\0/..", [], [[1]], {"a": {}})
_OCDBT_NODE = rb"\x0c\xdb(?:\x3a\x2a|\x20\xde)(.{8})"
_UNCHANGED = ("training_args.bin", "rng_state.pth", "scheduler.pt", "config.json", ".txt")
_PARSED_MEMBERS = (".pkl", ".h5", ".json", ".npy", ".pth", "data")
#: The samples in which a checksum covers every byte that matters.
CHECKSUMMED = (
    *("tensorflow-v1", "keras-archive", "keras-archive-deflated", "keras2-archive", "lightning"),
    *("pytorch", "pytorch-deflated", "pytorch-objects", "npz", "npz-compressed"),
    *("zero-1-sharded", "zero-2-sharded", "zero-3-sharded", "stable-baselines"),
)
#: The bundles' parser has tests of its own.
MUTATED = [name for name in samples.WRITERS if not name.startswith("tensorflow-v2")]


class Outcome(NamedTuple):
    values: dict[str, dict]
    errors: list[CheckpointError]


def examine(path: Path) -> Outcome:
    """Read and verify everything. Any exception but a CheckpointError passes through."""
    outcome = Outcome({}, [])
    try:
        checkpoint = open_checkpoint(path)
        variables = checkpoint.variables
        shown = [dict(checkpoint.details), *(to_builtins(ListedVariable.of(v)) for v in variables)]
        outcome.errors.extend(filter(None, [checkpoint.problem()]))
        other_checks = checkpoint.audit().checks
    except CheckpointError as error:
        return Outcome({}, [error])
    json.dumps(shown, ensure_ascii=False).encode()
    assert len({v.key for v in variables}) == len({v.name for v in variables}) == len(variables)
    for variable in variables:
        try:
            for check in set(variable.tensor.checks()) if variable.nbytes < _MOST_BYTES else ():
                check.verify(lambda count: None)
            window = ... if variable.nbytes < _MOST_BYTES else (slice(2),) * len(variable.shape)
            outcome.values[variable.key] = samples.description(variable[window])
        except CheckpointError as error:
            outcome.errors.append(error)
    for check in () if outcome.errors else other_checks:
        try:
            check.verify(lambda count: None)
        except CheckpointError as error:
            outcome.errors.append(error)
    return outcome


def _mutated(data: bytes, chance: random.Random, *, same_size: bool = False) -> bytes:
    changed = bytearray(data)
    bulk = data.find(LARGE.tobytes())
    for _ in range(chance.choice((1, 1, 2, 6))):
        if bulk < 0:
            at = chance.randrange(len(data) or 1)
        else:  # Structure is where the faults are.
            at = chance.randrange(len(data) - LARGE.nbytes)
            at += LARGE.nbytes if at >= bulk else 0
        at = chance.choice((at, at, at, at % 2000))
        other = chance.randrange(len(data) or 1)
        flipped = bytes(byte ^ 1 << chance.randrange(8) for byte in changed[at : at + 1])
        new = chance.choice(
            (flipped, flipped, chance.randbytes(1), chance.choice(_EDGES), data[other : other + 9])
        )
        replaced = len(new) if same_size or chance.random() < 0.9 else chance.randrange(20)
        changed[at : at + replaced] = new
    return bytes(changed[: len(data)] if same_size else changed)


def _reworded(name: str, data: bytes, chance: random.Random) -> bytes:
    """A wrong byte mostly breaks the syntax. This puts a sound value where it is unexpected."""
    if name.endswith((".pkl", ".metadata")):
        starts = [start for _, _, start in pickletools.genops(data)]
        words = [data[start:end] for start, end in itertools.pairwise(starts)] + [b"."]
        values = [n for n, word in enumerate(words) if word[:1] in b"KMJGXNhj)]}c\x88\x89"]
        odd = pickle.dumps(chance.choice(_ODD_VALUES), 2)[2:-1]
        words[chance.choice(values)] = chance.choice((odd, words[chance.choice(values)]))
        return b"".join(words)
    if name.endswith((".json", ".zarray", "_METADATA")) or name == "data":
        holders = [document := json.loads(data)]
        for holder in holders:
            inner = holder.values() if isinstance(holder, dict) else holder
            holders += [value for value in inner if value and isinstance(value, dict | list)]
        holder = chance.choice(holders)
        key = chance.choice(list(holder) if isinstance(holder, dict) else range(len(holder)))
        holder[key] = chance.choice(_ODD_VALUES)
        return json.dumps(document).encode()
    return _mutated(data, chance)


def mutate(file: Path, chance: random.Random, *, fix_checksums: bool) -> None:
    def change(name: str, data: bytes) -> bytes:
        return _reworded(name, data, chance) if chance.random() < 0.6 else _mutated(data, chance)

    data = file.read_bytes()
    if fix_checksums and file.suffix == ".distcp":
        # A checksum of zero is one that PyTorch was told to skip.
        unchecked = re.sub(rb"(?s)(PK\x07\x08|PK\x01\x02.{12})....", rb"\1\0\0\0\0", data)
        file.write_bytes(_mutated(unchecked, chance, same_size=True))
    elif fix_checksums and data.startswith(b"PK"):
        with zipfile.ZipFile(file) as archive:
            names, compression = archive.namelist(), archive.infolist()[0].compress_type
        parsed = [name for name in names if name.endswith(_PARSED_MEMBERS)]
        target = chance.choice(parsed)
        samples.rezip(file, compression, lambda n, d: change(n, d) if n == target else d)
    elif fix_checksums and "model.ckpt" in file.name:
        blocks = Table(files.look_up(str(file))).data_blocks()
        changed = bytearray(_mutated(data, chance, same_size=True))
        for offset, size in blocks:
            crc = checksums.mask(checksums.crc32c(bytes(changed[offset : offset + size + 1])))
            struct.pack_into("<I", changed, offset + size + 1, crc)
        file.write_bytes(changed)
    elif fix_checksums and (nodes := list(re.finditer(_OCDBT_NODE, data, re.DOTALL))):
        changed = bytearray(_mutated(data, chance, same_size=True))
        for node in nodes:
            end = node.start() + int.from_bytes(node[1], "little") - 4
            struct.pack_into(
                "<I", changed, end, checksums.crc32c(bytes(changed[node.start() : end]))
            )
        file.write_bytes(changed)
    else:
        file.write_bytes(change(file.name, data))


def check_round(name: str, original: Sample, folder: Path, seed: int) -> Outcome:
    chance = random.Random(f"{name} {seed}")
    sample = samples.copy_of(original, folder)
    targets = [file for file in samples.files_below(folder) if not file.name.endswith(_UNCHANGED)]
    fix_checksums = bool(seed % 2)
    mutate(chance.choice(targets), chance, fix_checksums=fix_checksums)
    for file in targets:  # No two rounds may look like one version of a file.
        os.utime(file, (1e9 + seed, 1e9 + seed))

    outcome = examine(sample.path)
    for error in outcome.errors:
        assert str(folder) in str(error), f"{name}, seed {seed}: no file is named in {error!r}"
        str(error).encode()
    if name in CHECKSUMMED and not fix_checksums:
        assert outcome.errors or outcome.values == sample.expected, f"{name}, seed {seed}"
        for key in outcome.values.keys() & sample.expected.keys():
            assert outcome.values[key] == sample.expected[key], f"{name}, seed {seed}: {key}"
    elif name.startswith("safetensors") and not outcome.errors:
        sizeless = sum(0 in found["shape"] for found in sample.expected.values())
        assert len(outcome.values) >= len(sample.expected) - sizeless, f"{name}, seed {seed}"
    return outcome


def _fuzz(seconds: float, names: list[str]) -> None:
    import resource

    with tempfile.TemporaryDirectory() as top:
        originals = {}
        for name in names:
            Path(top, name).mkdir()
            originals[name] = samples.WRITERS[name](Path(top, name))
        in_use = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (in_use + (2 << 30),) * 2)
        end, first = time.monotonic() + seconds, random.randrange(10**6)
        rounds = ((seed, name) for seed in itertools.count(first) for name in names)
        for count, (seed, name) in enumerate(rounds):
            print(f"\r{count} rounds; now {name}, seed {seed}\033[K", end="", flush=True)
            if time.monotonic() > end:
                break
            faulthandler.dump_traceback_later(60, exit=True)
            check_round(name, originals[name], Path(top, "mutated"), seed)
            shutil.rmtree(Path(top, "mutated"))
        print()


if __name__ == "__main__":
    faulthandler.enable()
    _fuzz(float(sys.argv[1]), sys.argv[2:] or MUTATED)
