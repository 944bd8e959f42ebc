"""The public functions that ask a question."""

import numbers
import os
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from tb_ckpt_plugin.analysis.compare.comparison import Comparison
from tb_ckpt_plugin.analysis.sweep import space
from tb_ckpt_plugin.analysis.tensor import spectra
from tb_ckpt_plugin.analysis.tensor.deltas import Delta
from tb_ckpt_plugin.derived import source
from tb_ckpt_plugin.discovery.opening import open_checkpoint
from tb_ckpt_plugin.errors import BadRequest
from tb_ckpt_plugin.formats.in_memory import checkpoint_of
from tb_ckpt_plugin.model import boxes
from tb_ckpt_plugin.model.checkpoint import Checkpoint
from tb_ckpt_plugin.model.dtypes import Array
from tb_ckpt_plugin.model.tensor import Tensor
from tb_ckpt_plugin.model.variable import Variable
from tb_ckpt_plugin.questions import check as checking
from tb_ckpt_plugin.questions import history as histories
from tb_ckpt_plugin.questions.diff import DiffRequest, diff
from tb_ckpt_plugin.questions.history_sources import HistoryPaths, history_at
from tb_ckpt_plugin.scan.scanning import Scanner
from tb_ckpt_plugin.workspace.engine import Engine
from tb_ckpt_plugin.workspace.paths import Path

#: A checkpoint, its path, or a mapping of arrays such as a live model's `state_dict()`.
Model = Checkpoint | Path | Mapping[Any, Any]


def _opened(model: Model) -> Checkpoint:
    if isinstance(model, Checkpoint):
        return model
    if isinstance(model, Mapping):
        return checkpoint_of(model)
    if isinstance(model, str | os.PathLike):
        return open_checkpoint(model)
    raise BadRequest(
        f"cannot compare a {type(model).__name__}: give a checkpoint, a path, or a mapping of"
        " arrays such as `model.state_dict()`"
    )


def compare(
    a: Model,
    b: Model,
    *,
    rtol: float = 0.0,
    atol: float = 0.0,
    infer: bool = True,
    pairs: Mapping[str, str] | None = None,
    renames: Mapping[str, str] | None = None,
    overlap: bool = False,
) -> Comparison:
    """Compare every variable of `a` with its partner in `b`, in bounded memory.

    Variables pair by name and then, with `infer`, by inference. `pairs` maps names in A to names
    in B, each perhaps with a view such as `qkv[:16].T`, and `renames` maps regular expressions in
    A's names to replacements. A pair is `close` if every element has |B - A| <= atol + rtol * |A|.
    With `overlap`, a pair whose shapes differ is measured where both have values.
    """
    request = DiffRequest(
        infer=infer,
        pairs=tuple((pairs or {}).items()),
        renames=tuple((renames or {}).items()),
        rtol=rtol,
        atol=atol,
        overlap=overlap,
    )
    return diff(_opened(a), _opened(b), request, Scanner()).result


def distances(checkpoints: Iterable[Model]) -> Array:
    """The N x N array of |Wi - Wj| over the weights that all of them have, reading each once.

    Weights pair as in `compare`. A checkpoint with NaN or Inf has NaN in its row and column.
    """
    if isinstance(checkpoints, str | os.PathLike | Mapping | Checkpoint):
        raise BadRequest("distances takes a list of checkpoints, such as one run of `find_runs`")
    return space.between_all(list(map(_opened, checkpoints)), Scanner())


class SingularValues(np.ndarray[Any, np.dtype[np.float64]]):
    """An array that says whether it is `estimated`. Arithmetic on it gives plain arrays."""

    estimated = False

    def __array_finalize__(self, source: Any) -> None:
        self.estimated = getattr(source, "estimated", False)

    def __array_wrap__(self, result: Any, *_: Any) -> Any:
        return np.asarray(result)[()]

    def __repr__(self) -> str:
        return f"{np.asarray(self)!r}{'  # estimated' * self.estimated}"


def spectrum(v: Variable | Array, minus: Variable | Array | None = None) -> SingularValues:
    """The singular values of `v`, or of `v - minus`, descending, in bounded memory.

    Of a matrix too large to decompose, they are only the leading ones, and `estimated` is true.
    """
    tensor = _tensor(v)
    if minus is not None:
        base = _tensor(minus)
        if base.shape != tensor.shape:
            shapes = " and ".join(boxes.describe(side.shape) for side in (tensor, base))
            raise BadRequest(f"the shapes {shapes} cannot be subtracted")
        tensor = Delta(base, tensor)
    found = spectra.spectrum(tensor, Scanner())
    values = np.array(found.values, float).view(SingularValues)
    values.estimated = found.estimated
    return values


def _tensor(v: Variable | Array) -> Tensor:
    return (v if isinstance(v, Variable) else checkpoint_of({"v": v}).variables[0]).tensor


def _path(given: Path | Checkpoint) -> Path:
    if isinstance(given, str | os.PathLike):
        return given
    if isinstance(given, Checkpoint) and given.source.files and not source.notes(given):
        return given.path
    raise BadRequest(f"give a path or a checkpoint as it is stored, not {given!r:.80}")


def check(path: Path | Checkpoint, since: int | None = None) -> checking.Check:
    """What `tb-ckpt check` finds in a logdir, a run or one checkpoint.

    With `since`, only the saves after that step are judged, against the earlier ones.
    """
    if not isinstance(since, numbers.Real | None):
        raise BadRequest(f"since must be a step, not {since!r}")
    engine, request = Engine(), checking.CheckRequest(since=since)
    return checking.check_path(_path(path), request, engine.cache, engine.scanner())


def history(path: Path | Checkpoint, metric: histories.Metric = "previous") -> histories.History:
    """Each weight of a run, save by save, as `tb-ckpt history` gives it."""
    if metric not in ("previous", "first", "norm", "zeros"):
        raise BadRequest(f"the metric must be previous, first, norm or zeros, not {metric!r}")
    engine, request = Engine(), histories.HistoryRequest(metric=metric)
    return history_at(HistoryPaths(_path(path)), request, engine.cache, engine.scanner())
