"""The versions of everything that a result depends on."""

import hashlib
from functools import cache
from pathlib import Path

import numpy as np

from tb_ckpt_plugin.errors import CheckpointError
from tb_ckpt_plugin.scan import kernels


@cache
def versions() -> dict[str, str]:
    """By component. The package's own is a digest of its source, so that any edit changes it."""
    import ml_dtypes

    sources = sorted(Path(__file__).parents[1].rglob("*.py"))
    digest = hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()
    return {
        "tb-ckpt-plugin": digest[:16],
        "NumPy": np.__version__,
        "ml_dtypes": ml_dtypes.__version__,
        "kernel": kernels.VERSION,
    }


def require_versions(expected: dict[str, str], machine: str) -> None:
    """Run on a cluster's `machine`, whose results the client would cache as its own."""
    for name, version in versions().items():
        if version != expected.get(name):
            raise CheckpointError(
                f"{machine} has another version of {name}: {version}, where this machine has"
                f" {expected.get(name)}. Install the same on both, and restart the cluster."
            )
