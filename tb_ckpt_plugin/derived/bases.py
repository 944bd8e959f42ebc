"""Finds the model that an adapter was trained on. Nothing is ever downloaded."""

import os
import re
from collections.abc import Iterable
from contextlib import suppress
from itertools import takewhile
from operator import eq
from pathlib import Path, PurePosixPath

from tb_ckpt_plugin.derived.adapter_config import AdapterConfig, required_config_file
from tb_ckpt_plugin.errors import CheckpointError, Gone, NotFound
from tb_ckpt_plugin.formats import find_sources
from tb_ckpt_plugin.model import names
from tb_ckpt_plugin.model.checkpoint import Checkpoint
from tb_ckpt_plugin.model.source import CheckpointFiles
from tb_ckpt_plugin.storage import files

#: No part begins with a dot, so neither can lead out of the cache.
_HUB_NAME = re.compile(r"\w[\w.-]*(/\w[\w.-]*)?")
_REVISION = re.compile(r"\w[\w.-]*(/\w[\w.-]*)*")
_SAVE_NAME = re.compile(r"checkpoint\W\d+|final|best|last")
#: The first variable that is set tells where the cache is.
_CACHES = (
    ("HF_HUB_CACHE", ""),
    ("HUGGINGFACE_HUB_CACHE", ""),
    ("HF_HOME", "hub"),
    ("XDG_CACHE_HOME", "huggingface/hub"),
)


def base_name(adapter: Checkpoint) -> str:
    """A name on the Hugging Face Hub or a path, as the adapter's config has it."""
    return _config(adapter).text("base_model_name_or_path")


def is_needed_for_change(adapter: Checkpoint) -> bool:
    """DoRA rescales the whole weight, so what it changes depends on the base."""
    return bool(_config(adapter).options.get("use_dora"))


def _config(adapter: Checkpoint) -> AdapterConfig:
    return AdapterConfig.read(required_config_file(adapter))


def on_this_machine(adapter: Checkpoint) -> Checkpoint | None:
    """As PEFT looks for it: at the config's path, or in the cache. Not for a server's clients."""
    name = base_name(adapter)
    if name and not files.is_remote(name) and os.path.isdir(os.path.expanduser(name)):
        with suppress(CheckpointError):
            return model_at(name)
    return in_hub_cache(adapter)


def in_hub_cache(adapter: Checkpoint) -> Checkpoint | None:
    config = _config(adapter)
    name, revision = config.text("base_model_name_or_path"), config.text("revision") or "main"
    if not (_HUB_NAME.fullmatch(name) and _REVISION.fullmatch(revision)):
        return None
    roots = (Path(os.environ[key], inner) for key, inner in _CACHES if os.environ.get(key))
    root = os.path.expanduser(next(roots, "~/.cache/huggingface/hub"))
    model = Path(root, "models--" + name.replace("/", "--"))
    with suppress(OSError, ValueError):  # A commit's hash has no entry in `refs`.
        revision = (model / "refs" / revision).read_text().strip()
    with suppress(CheckpointError):
        return model_at(model / "snapshots" / revision) if revision.isalnum() else None
    return None


def among(adapter: Checkpoint, listed: Iterable[Checkpoint]) -> Checkpoint | None:
    """The listed model whose folder ends most like the config's name, if just one does.
    The name is only compared with paths, and never opened."""
    wanted = _parts(base_name(adapter))[::-1]
    # Every run has a `checkpoint-500`, so such a name alone identifies nothing.
    least = 2 if wanted and _SAVE_NAME.fullmatch(wanted[0]) else 1
    likeness = {}
    for checkpoint in listed:
        if _is_model(checkpoint.source):
            folder = _parts(checkpoint.source.files[0].path)[:-1]
            if (ending := _shared(wanted, folder[::-1])) >= least:
                likeness[checkpoint] = ending, _shared(_parts(adapter.path), folder)
    most = max(likeness.values(), default=None)
    best = [checkpoint for checkpoint, score in likeness.items() if score == most]
    return best[0] if len({files.split(c.path)[0] for c in best}) == 1 else None


def _parts(path: str) -> tuple[str, ...]:
    return PurePosixPath(path.replace("\\", "/")).parts


def _shared(one: tuple[str, ...], other: tuple[str, ...]) -> int:
    """How many parts they begin with alike."""
    return sum(takewhile(bool, map(eq, one, other)))


def _is_model(source: CheckpointFiles) -> bool:
    return source.stands_for_folder and "adapter" not in source.files[0].name


def model_at(path: str | os.PathLike[str]) -> Checkpoint:
    """The model of a folder, or the checkpoint that a file belongs to."""
    wanted = files.normalize(path)
    is_file = files.look_up(wanted) is not None
    try:
        sources = list(
            find_sources(files.list_folder(files.split(wanted)[0] if is_file else wanted))
        )
    except Gone:
        sources = []
    if is_file:
        sources = [source for source in sources if wanted in (file.path for file in source.files)]
    elif models := list(filter(_is_model, sources)):
        # Transformers too prefers safetensors, where a folder has its model in two formats.
        sources = [min(models, key=lambda source: source.format.name != "safetensors")]
    if len(sources) != 1:
        raise NotFound(f"{wanted} is not one model, so it cannot be the base")
    return Checkpoint(sources[0], names.printable(files.split(wanted)[1]))
