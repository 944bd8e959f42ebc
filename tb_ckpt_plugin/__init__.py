"""Read, summarize and compare model checkpoints, without the frameworks that wrote them.

The names here are the public API; every module below is private. They are imported on first use,
because TensorBoard imports this package as it starts and stops if that fails.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from tb_ckpt_plugin.analysis.tensor.histograms import histogram
    from tb_ckpt_plugin.analysis.tensor.summaries import summarize
    from tb_ckpt_plugin.api import check, compare, distances, history, spectrum
    from tb_ckpt_plugin.discovery.opening import open_checkpoint
    from tb_ckpt_plugin.discovery.runs import find_runs
    from tb_ckpt_plugin.errors import CheckpointError

__all__ = [
    "CheckpointError",
    "check",
    "compare",
    "distances",
    "find_runs",
    "histogram",
    "history",
    "open_checkpoint",
    "spectrum",
    "summarize",
]

_HOMES = {
    "CheckpointError": "errors",
    "check": "api",
    "compare": "api",
    "distances": "api",
    "history": "api",
    "spectrum": "api",
    "find_runs": "discovery.runs",
    "histogram": "analysis.tensor.histograms",
    "open_checkpoint": "discovery.opening",
    "summarize": "analysis.tensor.summaries",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return list(__all__)
