"""The samples of Orbax, T5X and Flax, which tests/fixtures/make_jax.py wrote."""

import json
import shutil
from pathlib import Path

JAX = Path(__file__).parents[2] / "fixtures" / "jax"
EXPECTED = json.loads((JAX / "expected.json").read_text())
#: Where each sample for the conformance and mutation tests is.
PLACES = {
    "orbax-ocdbt": "ocdbt",
    "orbax-zarr3": "zarr3",
    "orbax-deep": "deep",
    "orbax-plain": "plain",
    "orbax-plain-raw": "plain-raw",
    "orbax-items": "items/20",
    "orbax-aggregate": "aggregate",
    "t5x": "t5x/checkpoint_1000",
    "flax": "checkpoint_20",
}


def copy(place: str, folder: Path) -> Path:
    source = JAX / place
    (shutil.copytree if source.is_dir() else shutil.copy)(source, folder / source.name)
    return folder / source.name
