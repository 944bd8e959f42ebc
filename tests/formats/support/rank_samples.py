"""The checkpoints that tests/fixtures/make_ranks.py wrote."""

import json
import os
import shutil
from pathlib import Path

RANKS = Path(__file__).parents[2] / "fixtures" / "ranks"
EXPECTED = json.loads((RANKS / "expected.json").read_text())
#: A sample's name -> its folder, and a file that holds some of its values.
PLACES = {
    "fsdp-sharded": ("fsdp-3", "__1_0.distcp"),
    "distributed-mixed-sharded": ("mixed", "__1_1.distcp"),
    "distributed-zstd-sharded": ("zstd", "__0_0.distcp"),
    "distributed-per-rank": ("per-rank", "__1_0.distcp"),
    "distributed-safetensors-items": ("safetensors-items", "__1_0.distcp"),
    "distributed-hugging-face": ("hugging-face", "shard-00002-model-00001-of-00001.safetensors"),
    "megatron": ("megatron", "__1_0.distcp"),
    "zero-1-sharded": ("zero-1", "zero_pp_rank_1_mp_rank_00_optim_states.pt"),
    "zero-2-sharded": ("zero-2", "bf16_zero_pp_rank_0_mp_rank_00_optim_states.pt"),
    "zero-3-sharded": ("zero-3", "bf16_zero_pp_rank_2_mp_rank_00_optim_states.pt"),
    "stable-baselines": ("sac", "agent_16_steps.zip"),
}


def expected(place: str) -> dict[str, dict]:
    """By key. DeepSpeed keeps its model under `module`."""
    prefix = "module/" if place.startswith("zero") else ""
    found = EXPECTED[place].items()
    return {key if key.startswith("optimizer/") else prefix + key: value for key, value in found}


def copy(place: str, folder: Path) -> Path:
    """The copy is old, so that damage to it is not taken for a save in progress."""
    shutil.copytree(RANKS / place, folder, dirs_exist_ok=True)
    for file in folder.iterdir():
        os.utime(file, (1e9, 1e9))
    return folder
