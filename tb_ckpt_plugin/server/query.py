"""A request's parameters, checked and turned into checkpoints, tensors and views."""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple, TypeVar

from werkzeug import Request

from tb_ckpt_plugin.analysis.compare.pairing.pool import aligned
from tb_ckpt_plugin.analysis.tensor.deltas import Delta
from tb_ckpt_plugin.analysis.tensor.planes import Plane
from tb_ckpt_plugin.errors import BadRequest, Changed
from tb_ckpt_plugin.model import selection
from tb_ckpt_plugin.model.boxes import Shape
from tb_ckpt_plugin.model.checkpoint import Checkpoint
from tb_ckpt_plugin.model.selection import Selection
from tb_ckpt_plugin.model.tensor import Tensor
from tb_ckpt_plugin.model.views import Reshaped, Selected
from tb_ckpt_plugin.scan.scanning import Scanner
from tb_ckpt_plugin.workspace.catalog import Catalog
from tb_ckpt_plugin.workspace.engine import Engine
from tb_ckpt_plugin.workspace.jobs import Job, Jobs, Outcome

T = TypeVar("T")
Word = TypeVar("Word", bound=str)

#: How long a slow route waits before it answers with what it has.
WAIT_SECONDS = 0.15


class Services(NamedTuple):
    catalog: Catalog
    engine: Engine
    jobs: Jobs
    #: TensorBoard's, for the scalars in event files.
    data_provider: Any


class Query:
    def __init__(self, request: Request, services: Services) -> None:
        self.request = request
        self.services = services
        self.catalog = services.catalog

    def has(self, name: str) -> bool:
        return name in self.request.args

    def text(self, name: str, default: str | None = None) -> str:
        value = self.request.args.get(name, default)
        if value is None:
            raise BadRequest(f"the parameter {name!r} is missing")
        return value

    def texts(self, name: str) -> list[str]:
        return self.request.args.getlist(name)

    def pairs(self, first: str, second: str) -> tuple[tuple[str, str], ...]:
        if len(self.texts(first)) != len(self.texts(second)):
            raise BadRequest(f"every {first!r} needs one {second!r}")
        return tuple(zip(self.texts(first), self.texts(second), strict=True))

    def choices(self, name: str, allowed: Sequence[Word]) -> tuple[Word, ...]:
        """Those of `allowed` that were asked for; by default the first."""
        asked = self.texts(name) or allowed[:1]
        if unknown := [word for word in asked if word not in allowed]:
            raise BadRequest(f"{name!r} must be one of {', '.join(allowed)}, not {unknown[0]!r}")
        return tuple(word for word in allowed if word in asked)

    def choice(self, name: str, allowed: Sequence[Word]) -> Word:
        return self.choices(name, allowed)[0]

    def flag(self, name: str, *, default: bool) -> bool:
        return self.choice(name, ("1", "0") if default else ("0", "1")) == "1"

    def number(self, name: str) -> float:
        try:
            value = float(self.text(name, "") or 0)
        except ValueError:
            value = math.nan
        if not math.isfinite(value):
            raise BadRequest(f"{name!r} must be a number, not {self.text(name)!r}")
        return value

    def counts(self, name: str) -> Shape:
        words = [word for word in self.text(name, "").split(",") if word]
        if not all(word.isascii() and word.isdigit() and len(word) < 18 for word in words):
            raise BadRequest(
                f"{name!r} must be whole numbers, zero or more, not {self.text(name)!r}"
            )
        return tuple(map(int, words))

    def count(self, name: str, default: int) -> int:
        return (*self.counts(name), default)[0]

    def checkpoint(self, suffix: str = "") -> Checkpoint:
        found = self.catalog.checkpoint(self.text(f"run{suffix}"), self.text(f"checkpoint{suffix}"))
        # So that a page never shows one save's statistics beside the values of the next.
        if self.text(f"version{suffix}", found.version) != found.version:
            raise Changed(f"{found.name} was saved again since it was listed")
        return found

    def sides(self) -> tuple[Tensor, ...]:
        """The one variable or, for a pair, A and B aligned."""
        a = self.checkpoint()[self.text("variable")]
        if not self.has("checkpoint_b"):
            return (a.tensor,)
        b = self.checkpoint("_b")[self.text("variable_b", a.name)]
        return aligned(a.tensor, b.tensor, self.counts("axes_b"))

    def tensor(self, *, exact: bool = False) -> Tensor:
        sides = self.sides()
        side = self.choice("side", ("a", "b", "delta")[: 2 * len(sides) - 1])
        return Delta(sides[0], sides[1], exact=exact) if side == "delta" else sides[side == "b"]

    def selection(self, *, exact: bool = False) -> tuple[Tensor, Selection]:
        tensor = self.tensor(exact=exact)
        if shape := self.text("view_as", "").strip():
            tensor = Reshaped(tensor, selection.parse_shape(shape, tensor.shape))
        return tensor, selection.resolve(selection.parse(self.text("select", "")), tensor.shape)

    def window(self, *, exact: bool = False) -> tuple[Tensor, Plane]:
        """The window, and the plane that it is cut from."""
        tensor, chosen = self.selection(exact=exact)
        tensor.require_readable()
        plane = Plane(Selected(tensor, chosen.ranges), self.counts("rows"), self.counts("columns"))
        height, width = plane.shape
        rows = range(height)[self.count("top", 0) : self.count("bottom", height)]
        columns = range(width)[self.count("left", 0) : self.count("right", width)]
        return Selected(plane, (rows, columns)), plane

    def poll(self, key: Hashable, work: Callable[[Job[T], Scanner], T]) -> Outcome:
        return self.services.jobs.poll(key, self._with_scanner(work), WAIT_SECONDS)

    def finish(self, key: Hashable, work: Callable[[Job[T], Scanner], T]) -> T:
        return self.services.jobs.finish(key, self._with_scanner(work))

    def _with_scanner(self, work: Callable[[Job[T], Scanner], T]) -> Callable[[Job[T]], T]:
        engine = self.services.engine
        return lambda job: work(job, engine.scanner(job.report))
