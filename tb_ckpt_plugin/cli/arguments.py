"""The command line's grammar."""

import argparse
import re
import sys
from collections.abc import Sequence
from contextlib import suppress
from typing import NoReturn

_ROLES = ("weight", "optimizer", "other")
_METRICS = ("previous", "first", "norm", "zeros")
_ORDERS = ("rel_l2", "max_abs", "cosine", "changed", "name", "position")
_WITHOUT_VALUE = {"--merge": "--merge=", "--sort": f"--sort={_ORDERS[0]}"}
_CHECKPOINT = "a checkpoint: its prefix, any of its files, or a folder (its newest)"
_MERGE = "merge a LoRA adapter into BASE, by default the model that its config names"


def _pattern(text: str) -> str:
    try:
        return re.compile(text).pattern
    except re.error as error:
        raise argparse.ArgumentTypeError(f"{text!r} is not a regular expression: {error}") from None


def _step(text: str) -> int:
    digits = re.sub(r"[,_\s]", "", text)
    if not (digits.isascii() and digits.isdigit()):
        raise argparse.ArgumentTypeError(f"{text!r} is not a step")
    return int(digits)


def _count(text: str) -> int:
    if not text.isdecimal():
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number, zero or more")
    return int(text)


def _steps(text: str) -> tuple[int | None, ...]:
    if text.count(":") != 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not FROM:TO, as in 100:500 or 100:")
    return tuple(_step(end) if end.strip() else None for end in text.split(":"))


def _add_common(target: argparse.ArgumentParser, default: object) -> None:
    target.add_argument("--json", action="store_true", default=default, help="print strict JSON")
    target.add_argument(
        "--scheduler", metavar="ADDRESS", default=default, help="scan on this Dask cluster"
    )


def _add_filters(command: argparse.ArgumentParser) -> None:
    for name, verb in (("--include", "only"), ("--exclude", "leave out")):
        command.add_argument(
            name,
            metavar="REGEX",
            type=_pattern,
            action="append",
            default=[],
            help=f"{verb} names that match",
        )
    command.add_argument("--role", choices=_ROLES, action="append", help="only this role")


def _add_ignore(command: argparse.ArgumentParser) -> None:
    command.add_argument(
        "--ignore",
        metavar="GLOB",
        action="append",
        default=[],
        help="keep out of folders with this name or, with a slash, at this path",
    )


def _add_derivations(command: argparse.ArgumentParser, merge: str = _MERGE) -> None:
    command.add_argument(
        "--dequantize", action="store_true", help="unpack quantised weights; apply pruning masks"
    )
    command.add_argument("--merge", nargs="?", const="", metavar="BASE", help=merge)


class _MistypedError(Exception):
    pass


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise _MistypedError(self, message)


def parse(words: Sequence[str] | None) -> argparse.Namespace:
    typed = sys.argv[1:] if words is None else words
    try:
        return _parse(typed)
    except _MistypedError as error:
        # In `ls --merge ADAPTER`, the flag has taken the path for its optional value.
        with suppress(_MistypedError):
            return _parse([_WITHOUT_VALUE.get(word, word) for word in typed])
        argparse.ArgumentParser.error(*error.args)


def _parse(words: Sequence[str]) -> argparse.Namespace:
    parser = _parser()
    arguments, rest = parser.parse_known_args(words)
    if arguments.version:
        from importlib.metadata import version  # Too slow to load for every command.

        from tb_ckpt_plugin.scan import kernels

        print(parser.prog, version("tb-ckpt-plugin"))
        print("kernel:", kernels.NAME)
        parser.exit()
    if not (arguments.command or rest):
        parser.exit(2, parser.format_help())
    # Before Python 3.13, argparse drops variables that are named after an option.
    if rest and (arguments.command != "show" or any(word.startswith("-") for word in rest)):
        parser.error(f"unrecognized arguments: {' '.join(rest)}")
    if rest:
        arguments.variables += rest
    return arguments


def _parser() -> argparse.ArgumentParser:
    top = _Parser(
        prog="tb-ckpt",
        description="Look into model checkpoints, without the frameworks that wrote them.",
        epilog="Exit status: 0 fine, 1 diff found a difference or check an error, 2 failed.",
        allow_abbrev=False,
    )
    top.add_argument("--version", action="store_true", help="print the version")
    _add_common(top, None)
    commands = top.add_subparsers(dest="command", metavar="COMMAND")

    def add(name: str, purpose: str) -> argparse.ArgumentParser:
        command = commands.add_parser(name, help=purpose, description=purpose, allow_abbrev=False)
        _add_common(command, argparse.SUPPRESS)
        return command

    runs = add("runs", "list the runs and checkpoints below a folder")
    runs.add_argument("path", nargs="?", default=".", metavar="LOGDIR")
    _add_ignore(runs)
    runs.add_argument("--scalar", metavar="TAG", help="show this scalar's value at each save")
    runs.add_argument(
        "--placement", metavar="FORMULA", help="the scalar's step at a save, such as 50*epoch-1"
    )
    runs.add_argument(
        "--pick", choices=("newest", "best", "resume"), help="print only that save's path"
    )

    ls = add("ls", "list a checkpoint's variables")
    ls.add_argument("path", metavar="CHECKPOINT", help=_CHECKPOINT)
    ls.add_argument("--keys", action="store_true", help="also show the keys they are stored under")
    _add_derivations(ls)
    _add_filters(ls)

    show = add("show", "print statistics, a histogram and values")
    show.add_argument("path", metavar="CHECKPOINT", help=_CHECKPOINT)
    show.add_argument(
        "variables",
        nargs="*",
        metavar="VARIABLE",
        help="a name or key, with a selection if you like: 'emb[500:520, :8]'; by default all",
    )
    show.add_argument("--full", action="store_true", help="every value, not only the edges")
    show.add_argument("--bins", type=int, default=64, help="of the histogram (default 64)")
    show.add_argument(
        "--printoptions",
        metavar="NAME=NUMBER",
        action="append",
        default=[],
        help="NumPy's precision, threshold, edgeitems, linewidth or suppress",
    )
    _add_derivations(show)
    _add_filters(show)

    diff = add("diff", "compare two checkpoints; an optimizer's state only on request")
    diff.add_argument("a", metavar="A", help=_CHECKPOINT)
    diff.add_argument("b", metavar="B")
    diff.add_argument("--rtol", type=float, default=0.0, help="close if |B-A| <= atol + rtol*|A|")
    diff.add_argument("--atol", type=float, default=0.0)
    for name, metavar, purpose in (
        ("--rename", ("REGEX", "REPLACEMENT"), "rewrite A's names before pairing"),
        ("--pair", ("IN_A", "IN_B"), "pair by hand; a name may have a view: 'qkv[:16].T'"),
    ):
        diff.add_argument(name, nargs=2, metavar=metavar, action="append", default=[], help=purpose)
    diff.add_argument(
        "--max-rel", type=float, metavar="X", help="close if a variable's |B-A|/|A| is at most X"
    )
    diff.add_argument("--strict", action="store_true", help="fail if the match needs any guess")
    diff.add_argument("--no-infer", action="store_true", help="pair by exact name only")
    diff.add_argument(
        "--overlap", action="store_true", help="measure differing shapes where they overlap"
    )
    diff.add_argument(
        "--layers", action="store_true", help="show the change by component and layer"
    )
    diff.add_argument(
        "--spectra", action="store_true", help="add the ranks of each matrix's change"
    )
    diff.add_argument(
        "--sort",
        nargs="?",
        choices=_ORDERS,
        const=_ORDERS[0],
        help="by a figure, the most changed first (default: rel_l2), or by name or position",
    )
    diff.add_argument(
        "--top", type=_count, metavar="N", help="only the first N rows (12 in a table); 0 for all"
    )
    diff.add_argument("--csv", action="store_true", help="print the rows as CSV")
    diff.add_argument("--all", action="store_true", help="compare the optimizer's state too")
    for side in "ab":
        diff.add_argument(
            f"--scope-{side}", metavar="NAME", help=f"only this part of {side.upper()}, such as ema"
        )
    _add_derivations(diff)
    _add_filters(diff)

    history = add("history", "follow every variable through a run")
    history.add_argument("path", metavar="RUN", help="a run's folder, or one of its checkpoints")
    history.add_argument(
        "--series", help="in a run with several; by default that of its newest checkpoint"
    )
    metric = history.add_mutually_exclusive_group()
    metric.add_argument(
        "--metric",
        choices=_METRICS,
        default="previous",
        help="change since the previous (default) or first checkpoint, L2 norm, or share of zeros",
    )
    metric.add_argument("--against", metavar="RUN", help="distance from another run, step by step")
    metric.add_argument("--base", metavar="CHECKPOINT", help="distance from one fixed checkpoint")
    history.add_argument(
        "--by",
        choices=("variable", "scope", "component"),
        default="variable",
        help="a row for each variable (default), each layer and scope, or each repeated component",
    )
    history.add_argument(
        "--steps",
        metavar="FROM:TO",
        type=_steps,
        default=(None, None),
        help="only these, ends included",
    )
    _add_ignore(history)
    _add_derivations(history, "follow the change that a LoRA adapter makes; DoRA needs its BASE")
    _add_filters(history)

    check = add("check", "verify checksums, and look for NaN and other signs of trouble")
    check.add_argument("path", nargs="?", default=".", help="a logdir, a run or one checkpoint")
    _add_ignore(check)
    check.add_argument("--strict", action="store_true", help="fail on warnings too")
    check.add_argument(
        "--since",
        metavar="STEP",
        type=_step,
        help="judge only later saves, against the earlier ones",
    )
    for scan in (diff, history, check):
        scan.add_argument(
            "--estimate", action="store_true", help="print what would be read, and stop"
        )
    return top
