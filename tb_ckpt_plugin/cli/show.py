"""`tb-ckpt show`."""

import itertools
import shutil
import sys
from argparse import Namespace
from typing import Any, NamedTuple

import numpy as np
from msgspec.structs import asdict, astuple

from tb_ckpt_plugin import limits
from tb_ckpt_plugin.analysis.tensor import exports
from tb_ckpt_plugin.analysis.tensor.distributions import Distribution, distribution
from tb_ckpt_plugin.cli import common, terminal
from tb_ckpt_plugin.discovery.opening import open_checkpoint
from tb_ckpt_plugin.errors import BadRequest, CheckpointError, Unsupported
from tb_ckpt_plugin.model import boxes, dtypes, names, selection, text
from tb_ckpt_plugin.model.checkpoint import Checkpoint
from tb_ckpt_plugin.model.dtypes import Array
from tb_ckpt_plugin.model.selection import Selection
from tb_ckpt_plugin.model.tensor import Tensor
from tb_ckpt_plugin.model.variable import Variable
from tb_ckpt_plugin.model.views import Selected
from tb_ckpt_plugin.scan.scanning import Scanner

_BARS = " ▁▂▃▄▅▆▇█"


class _Request(NamedTuple):
    variable: Variable
    #: As typed, or empty.
    typed: str
    chosen: Selection

    @property
    def tensor(self) -> Tensor:
        tensor = self.variable.tensor
        return Selected(tensor, self.chosen.ranges) if self.typed else tensor


class _Shown(NamedTuple):
    request: _Request
    distribution: Distribution | None = None
    #: All the values or, if `is_cut`, only those at the edges.
    values: Array | None = None
    is_cut: bool = False
    problem: CheckpointError | None = None


def run(arguments: Namespace) -> int:
    options = _print_options(arguments.printoptions)
    if not 0 < arguments.bins <= limits.HISTOGRAM_BINS:
        raise BadRequest(f"--bins must be from 1 to {limits.HISTOGRAM_BINS:,}")
    checkpoint = open_checkpoint(arguments.path)
    requests = [_request(checkpoint, spelling) for spelling in arguments.variables]
    if not requests:
        variables = common.chosen_variables(arguments, checkpoint)
        requests = [_Request(v, "", selection.resolve((), v.shape)) for v in variables]

    results = []
    with common.scanning(arguments, "Reading") as scanner:
        for request, part in scanner.each(requests):
            try:
                results.append(_look(request, arguments, options, part))
            except CheckpointError as error:
                if len(requests) == 1:
                    raise
                results.append(_Shown(request, problem=error))
    if arguments.json:
        terminal.write_json({"variables": [_as_json(shown) for shown in results]})
    else:
        for position, shown in enumerate(results):
            print(end="\n" if position else "")
            _print(shown, options)
    return 2 if any(s.problem and not isinstance(s.problem, Unsupported) for s in results) else 0


def _print_options(settings: list[str]) -> dict[str, Any]:
    width = shutil.get_terminal_size().columns
    options = {"precision": 8, "threshold": 1000, "edgeitems": 3, "linewidth": width, "suppress": 0}
    for setting in settings:
        name, _, value = setting.partition("=")
        value = {"true": "1", "false": "0"}.get(value.lower(), value)
        if name not in options or not value.isdecimal():
            raise BadRequest(
                f"cannot use {setting!r}: give a number for one of {', '.join(options)}"
            )
        options[name] = min(int(value), 100 if name == "precision" else 10**9)
    return options


def _request(checkpoint: Checkpoint, spelling: str) -> _Request:
    name, bracket, rest = spelling.rpartition("[")
    if spelling in checkpoint or not bracket:  # A name may itself hold brackets.
        name, bracket, rest = spelling, "", ""
    variable, typed = checkpoint[name], bracket + rest
    return _Request(variable, typed, selection.resolve(selection.parse(typed), variable.shape))


def _look(
    request: _Request, arguments: Namespace, options: dict[str, Any], scanner: Scanner
) -> _Shown:
    tensor = request.tensor
    tensor.require_readable()
    is_whole = arguments.full or request.typed or tensor.size <= options["threshold"]
    if is_whole:
        exports.require_exportable(tensor, as_text=True)
        values = tensor.read_all().reshape(request.chosen.shape)
    else:
        values = _edges(tensor, options["edgeitems"])
    is_numeric = dtypes.is_numeric(tensor.dtype)
    found = distribution(tensor, scanner, arguments.bins) if is_numeric else None
    return _Shown(request, found, values, not is_whole)


def _edges(tensor: Tensor, count: int) -> Array:
    """A small array that NumPy prints just as it would the whole, with one filler on long axes."""
    shape = tuple(min(length, 2 * count + 1) for length in tensor.shape)
    limits.require(int(np.prod(shape, dtype=object)), limits.SLICE_TEXT_ELEMENTS, "the edges' size")
    out = np.zeros(shape, tensor.dtype)
    ends = [
        [(range(n), slice(None))]
        if n == kept
        else [(range(count), slice(count)), (range(n - count, n), slice(count + 1, None))]
        for n, kept in zip(tensor.shape, shape, strict=True)
    ]
    for corner in itertools.product(*ends):
        out[tuple(place for _, place in corner)] = tensor.read(tuple(axis for axis, _ in corner))
    return out


def _as_json(shown: _Shown) -> dict[str, Any]:
    record = shown.request.variable.as_json()
    if shown.request.typed:
        record["select"] = shown.request.typed
    if shown.distribution:
        record |= {**asdict(shown.distribution.summary), "histogram": shown.distribution.histogram}
    if shown.values is not None and not shown.is_cut:
        record["values"] = text.json_values(shown.values)
    if shown.problem:
        record["problem"] = shown.problem.as_json()
    return record


def _print(shown: _Shown, options: dict[str, Any]) -> None:
    variable, typed, chosen = shown.request
    terminal.say(f"{variable.name}{typed}  {variable.type_name} {boxes.describe(chosen.shape)}")
    if shown.values is None:
        terminal.say(str(shown.problem))
        return
    if shown.distribution and shown.distribution.summary.size > 1:
        summary = shown.distribution.summary
        counts, edges = astuple(shown.distribution.histogram)
        fields = ("min", "max", "mean", "std", "l2", "zeros", "nans", "infs")
        terminal.say(
            "  ".join(f"{f} {terminal.number(getattr(summary, f)) or '-'}" for f in fields)
        )
        if summary.finite:
            bars = "".join(_BARS[-(-8 * count // max(counts))] for count in counts)
            terminal.say(f"{edges[0]:.4g} |{bars}| {edges[-1]:.4g}")
    with np.printoptions(**{**options, "threshold": 0 if shown.is_cut else sys.maxsize}):
        print(np.array2string(dtypes.plain(shown.values), formatter={"object": _quoted}))


def _quoted(value: Any) -> str:
    return repr(names.text_of(value))
