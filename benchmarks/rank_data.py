"""Writes the checkpoints that benchmarks/ranks.py reads, with the real libraries on two ranks."""

import os
import pickle
import sys
import tempfile
from importlib import import_module
from pathlib import Path
from typing import Any

LAYERS, WIDTH = 4, 4096
#: As many tensors as Llama 3 8B has. Their size does not matter to a listing.
DEEP_LAYERS, DEEP_WIDTH = 291, 64


def _write_on_rank(rank: int, root: Path, meeting: str) -> None:
    os.environ.update(RANK=str(rank), LOCAL_RANK=str(rank), WORLD_SIZE="2")
    torch = import_module("torch")
    torch.distributed.init_process_group("gloo", f"file://{meeting}", rank=rank, world_size=2)
    torch.manual_seed(0)
    _write_model(root, "", LAYERS, WIDTH)
    _write_model(root, "-deep", DEEP_LAYERS, DEEP_WIDTH)
    torch.distributed.destroy_process_group()


def _write_model(root: Path, suffix: str, layers: int, width: int) -> None:
    torch, deepspeed = import_module("torch"), import_module("deepspeed")
    dcp = import_module("torch.distributed.checkpoint")
    sharding = import_module("torch.distributed.tensor")
    model = torch.nn.Sequential(*(torch.nn.Linear(width, width, False) for _ in range(layers)))
    mesh, by_row = sharding.init_device_mesh("cpu", (2,)), [sharding.Shard(0)]
    state = {k: sharding.distribute_tensor(v, mesh, by_row) for k, v in model.state_dict().items()}
    dcp.save(state, checkpoint_id=root / f"plain{suffix}")
    zstd = [import_module("torch.distributed.checkpoint._extension").ZStandard()]
    dcp.save(state, storage_writer=dcp.FileSystemWriter(root / f"zstd{suffix}", _extensions=zstd))
    engine, *_ = deepspeed.initialize(
        model=model,
        optimizer=torch.optim.AdamW(model.parameters()),
        config={
            "train_micro_batch_size_per_gpu": 1,
            "zero_optimization": {"stage": 3, "reduce_bucket_size": WIDTH * WIDTH},
        },
    )
    engine.backward(engine(torch.randn(1, width)).square().mean())
    engine.step()
    engine.save_checkpoint(root, f"zero{suffix}")


def _write_metadata(folder: Path, ranks: int, tensors: int) -> None:
    """PyTorch's own records for that many ranks. The files that they point into are holes."""
    size = import_module("torch").Size
    records = import_module("torch.distributed.checkpoint.metadata")
    place = import_module("torch.distributed.checkpoint.filesystem")._StorageInfo
    keys = [f"layers.{number}.weight" for number in range(tensors)]
    entries = {
        key: records.TensorStorageMetadata(
            records.TensorProperties(),
            size((ranks, 8)),
            [records.ChunkStorageMetadata(size((n, 0)), size((1, 8))) for n in range(ranks)],
        )
        for key in keys
    }
    stored: dict[Any, Any] = {}
    folder.mkdir(exist_ok=True)
    for rank in range(ranks):
        name = f"__{rank}_0.distcp"
        with (folder / name).open("wb") as file:
            file.truncate(1600 * tensors)
        # Each rank sends its own copy of the keys, so the pickle spells them out again.
        for number, key in enumerate(pickle.loads(pickle.dumps(keys))):
            stored[records.MetadataIndex(key, (rank, 0), rank)] = place(name, 1600 * number, 1600)
    (folder / ".metadata").write_bytes(pickle.dumps(records.Metadata(entries, None, stored)))


def main(root: Path) -> None:
    if (root / "agent.zip").exists():
        return
    root.mkdir(parents=True, exist_ok=True)
    os.environ.update(DS_ACCELERATOR="cpu", GLOO_SOCKET_IFNAME="lo", TORCHDYNAMO_DISABLE="1")
    with tempfile.TemporaryDirectory() as temporary:
        spawn = import_module("torch.multiprocessing").spawn
        spawn(_write_on_rank, (root, f"{temporary}/meeting"), 2)
    for tensors in (100, 1000):
        _write_metadata(root / f"ranks-{tensors}", 1024, tensors)
    _write_metadata(root / "node", 8, DEEP_LAYERS)
    layers = {"net_arch": [WIDTH, WIDTH], "ortho_init": False}
    agent = import_module("stable_baselines3").PPO("MlpPolicy", "CartPole-v1", policy_kwargs=layers)
    agent.save(root / "agent.zip")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
