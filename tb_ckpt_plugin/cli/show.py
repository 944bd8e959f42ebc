"""`tb-ckpt show`."""

import math
import shutil
import sys
from argparse import Namespace
from typing import Any

import numpy as np
from msgspec.structs import astuple

from tb_ckpt_plugin import limits
from tb_ckpt_plugin.cli import common, terminal
from tb_ckpt_plugin.derived import source
from tb_ckpt_plugin.errors import BadRequest, Unsupported
from tb_ckpt_plugin.model import boxes, dtypes, names
from tb_ckpt_plugin.questions.show import Shown, ShowRequest, show

_BARS = " ▁▂▃▄▅▆▇█"


def run(arguments: Namespace) -> int:
    options = _print_options(arguments.printoptions)
    if not 0 < arguments.bins <= limits.HISTOGRAM_BINS:
        raise BadRequest(f"--bins must be from 1 to {limits.HISTOGRAM_BINS:,}")
    request = ShowRequest(
        **common.filters(arguments),
        variables=tuple(arguments.variables),
        bins=arguments.bins,
        most_values=math.inf if arguments.full else options["threshold"],
        edge_items=options["edgeitems"],
    )
    with common.deriving(arguments) as deriver:
        checkpoint = deriver.one(arguments.path)
    with common.scanning(arguments, "Reading") as scanner:
        results = show(checkpoint, request, scanner)
    if not results:
        terminal.warn("No variable passes the filters.")
    if arguments.json:
        terminal.write_json({"variables": [shown.record() for shown in results]})
    else:
        for note in source.notes(checkpoint):
            terminal.say(note)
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


def _print(shown: Shown, options: dict[str, Any]) -> None:
    variable, typed, chosen = shown[:3]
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
