"""Writes the checkpoints that benchmarks/ranks.py reads, with the real libraries."""

import gc
import os
import pickle
import tempfile
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path
from typing import Any

from benchmarks import processes

Shapes = dict[str, tuple[int, int]]
WIDTH = 4096
#: The model for windows and scans, of 256 MiB.
_WIDE: Shapes = {str(number): (WIDTH, WIDTH) for number in range(4)}


def _llama() -> Iterator[tuple[str, tuple[int, int]]]:
    """The 291 weights of Llama 3 8B, 64 times narrower. Their size does not matter to a listing."""
    layer = {"q_proj": (64, 64), "k_proj": (16, 64), "v_proj": (16, 64), "o_proj": (64, 64)}
    layer |= {"gate_proj": (224, 64), "up_proj": (224, 64), "down_proj": (64, 224)}
    layer |= {"input_layernorm": (64, 1), "post_attention_layernorm": (64, 1)}
    yield from (("embed_tokens", (2004, 64)), ("norm", (64, 1)), ("lm_head", (2004, 64)))
    for number in range(32):
        yield from ((f"layers_{number}_{name}", shape) for name, shape in layer.items())


def _model(shapes: Shapes) -> Any:
    torch = import_module("torch")
    layers = {name: torch.nn.Linear(n, rows, False) for name, (rows, n) in shapes.items()}
    model = torch.nn.Module()
    for name, layer in layers.items():
        model.add_module(name, layer)
    model.forward = lambda: sum(
        each(torch.ones(each.in_features)).sum() for each in layers.values()
    )
    return model


def _write_distributed(root: Path, name: str, shapes: Shapes, *, with_optimizer: bool) -> None:
    torch, dcp = import_module("torch"), import_module("torch.distributed.checkpoint")
    ranks = torch.distributed.get_world_size()
    mesh = import_module("torch.distributed.tensor").init_device_mesh("cpu", (ranks,))
    model = import_module("torch.distributed.fsdp").fully_shard(_model(shapes), mesh=mesh)
    state = {"model": model.state_dict()}
    if with_optimizer:
        states = import_module("torch.distributed.checkpoint.state_dict")
        optimizer = torch.optim.AdamW(model.parameters())
        state |= {"optimizer": states.get_optimizer_state_dict(model, optimizer), "step": 100}
    dcp.save(state, checkpoint_id=root / f"dcp-{name}")
    if shapes is _WIDE:
        zstd = [import_module("torch.distributed.checkpoint._extension").ZStandard()]
        dcp.save(state, storage_writer=dcp.FileSystemWriter(root / "dcp-zstd", _extensions=zstd))


def _write_zero(root: Path, name: str, shapes: Shapes) -> None:
    model = _model(shapes)
    engine, *_ = import_module("deepspeed").initialize(
        model=model,
        optimizer=import_module("torch").optim.AdamW(model.parameters()),
        config={
            "train_micro_batch_size_per_gpu": 1,
            "zero_optimization": {"stage": 3, "reduce_bucket_size": WIDTH * WIDTH},
        },
    )
    engine.backward(engine())
    engine.step()
    engine.save_checkpoint(root, f"zero-{name}")


def _write_on_rank(rank: int, ranks: int, root: Path, meeting: str) -> None:
    os.environ.update(RANK=str(rank), LOCAL_RANK=str(rank), WORLD_SIZE=str(ranks))
    torch = import_module("torch")
    torch.distributed.init_process_group("gloo", f"file://{meeting}", rank=rank, world_size=ranks)
    torch.manual_seed(0)
    torch.set_num_threads(1)
    if ranks == 2:
        _write_distributed(root, "wide", _WIDE, with_optimizer=False)
        _write_zero(root, "wide", _WIDE)
    else:
        _write_distributed(root, "training", dict(_llama()), with_optimizer=True)
    _write_distributed(root, str(ranks), dict(_llama()), with_optimizer=False)
    _write_zero(root, str(ranks), dict(_llama()))
    torch.distributed.destroy_process_group()


def _write_metadata(folder: Path, ranks: int, tensors: int) -> None:
    """PyTorch's own records for that many ranks. The files that they point into are holes."""
    size = import_module("torch").Size
    records = import_module("torch.distributed.checkpoint.metadata")
    place = import_module("torch.distributed.checkpoint.filesystem")._StorageInfo
    # Nine shapes take turns, as in a transformer's layers.
    widths = {f"layers.{number}.weight": 8 + number % 9 for number in range(tensors)}
    entries = {
        key: records.TensorStorageMetadata(
            records.TensorProperties(),
            size((ranks, width)),
            [records.ChunkStorageMetadata(size((n, 0)), size((1, width))) for n in range(ranks)],
        )
        for key, width in widths.items()
    }
    stored: dict[Any, Any] = {}
    folder.mkdir(exist_ok=True)
    for rank in range(ranks):
        name = f"__{rank}_0.distcp"
        with (folder / name).open("wb") as file:
            file.truncate(1600 * tensors)
        # Each rank sends its own copy of the keys, so the pickle spells them out again.
        for number, key in enumerate(pickle.loads(pickle.dumps(list(widths)))):
            stored[records.MetadataIndex(key, (rank, 0), rank)] = place(name, 1600 * number, 1600)
    paths = {key: (key,) for key in widths}
    (folder / ".metadata").write_bytes(pickle.dumps(records.Metadata(entries, paths, stored)))


def _write_agent(path: Path) -> None:
    layers = {"net_arch": [WIDTH, WIDTH], "ortho_init": False}
    import_module("stable_baselines3").PPO("MlpPolicy", "CartPole-v1", policy_kwargs=layers).save(
        path
    )


def write(root: Path) -> None:
    os.environ.update(DS_ACCELERATOR="cpu", GLOO_SOCKET_IFNAME="lo", TORCHDYNAMO_DISABLE="1")
    processes.silence()
    for module in ("deepspeed", "torch.distributed.checkpoint", "torch.distributed.fsdp"):
        import_module(module)  # The ranks are forks, so that they need not each import these.
    start = import_module("torch.multiprocessing").start_processes
    for ranks in (2, 8):
        with tempfile.TemporaryDirectory() as temporary:
            arguments = ranks, root, f"{temporary}/meeting"
            start(_write_on_rank, arguments, ranks, start_method="fork")
    _write_agent(root / "agent.zip")
    gc.disable()  # The millions of records below are no garbage, and are slow to search.
    for ranks, tensors in ((64, 291), (1024, 100), (1024, 1000)):
        _write_metadata(root / f"dcp-{ranks}x{tensors}", ranks, tensors)
