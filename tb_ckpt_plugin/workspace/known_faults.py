"""What reading a checkpoint has shown to be wrong with it, so that every listing can say so."""

from collections.abc import Sequence
from typing import Literal

from tb_ckpt_plugin.model.checkpoint import Checkpoint
from tb_ckpt_plugin.scan.scanning import Scanner
from tb_ckpt_plugin.workspace.disk_cache import DiskCache, key_for

Fault = Literal["damaged", "non_finite"]


def remember(checkpoint: Checkpoint, fault: Fault | None, scanner: Scanner) -> None:
    """None takes back a fault, such as one that a bad read caused."""
    scanner.remember(f"fault {checkpoint.version}", fault)


def recall(checkpoints: Sequence[Checkpoint], cache: DiskCache) -> dict[str, Fault]:
    """By checkpoint name."""
    names = {key_for(f"fault {checkpoint.version}"): checkpoint.name for checkpoint in checkpoints}
    found = cache.get(dict.fromkeys(names, Fault | None))
    return {names[key]: fault for key, fault in found.items() if fault}
