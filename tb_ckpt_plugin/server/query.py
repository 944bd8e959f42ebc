"""Turns a query string into a typed request, and names into checkpoints."""

from __future__ import annotations

import re
from collections.abc import Callable, Hashable
from typing import Any, Literal, NamedTuple, TypeVar, get_args

import msgspec
from msgspec import inspect as types
from werkzeug import Request

from tb_ckpt_plugin.derived.recipes import Recipe
from tb_ckpt_plugin.errors import BadRequest, Changed
from tb_ckpt_plugin.model.checkpoint import Checkpoint
from tb_ckpt_plugin.model.text import Record
from tb_ckpt_plugin.questions.common import Publish
from tb_ckpt_plugin.scan.budget import Budget, Estimate, QuickLook
from tb_ckpt_plugin.scan.scanning import Scanner
from tb_ckpt_plugin.server.parts import Parts
from tb_ckpt_plugin.workspace.catalog import Catalog, Run
from tb_ckpt_plugin.workspace.derivations import derived, derived_run
from tb_ckpt_plugin.workspace.engine import Engine
from tb_ckpt_plugin.workspace.jobs import Held, Job, Jobs, Slow

T = TypeVar("T")
R = TypeVar("R", bound=msgspec.Struct)
Work = Callable[[Scanner, Publish[T]], T]

#: How long a slow route waits before it answers with what it has.
WAIT_SECONDS = 0.15
#: A client's regular expression could run for ever, so these fields keep their defaults.
#: It narrows by `within`, which has a time limit.
_LOCAL_ONLY = ("include", "exclude")


def parse(request: Request, kind: type[R]) -> R:
    """A tuple is a repeated parameter, and a tuple within it is JSON."""
    values = {}
    for field in msgspec.structs.fields(kind):
        texts = [] if field.name in _LOCAL_ONLY else request.args.getlist(field.name)
        if texts:
            values[field.name] = _convert(field.name, texts, field.type)
        elif field.required:
            raise BadRequest(f"the parameter {field.name!r} is missing")
    return kind(**values)


def _convert(name: str, texts: list[str], kind: Any) -> Any:
    info = types.type_info(kind)
    item = getattr(info, "item_type", None)
    try:
        if isinstance(item, types.TupleType):
            return msgspec.convert(list(map(msgspec.json.decode, texts)), kind)
        if isinstance(info, types.UnionType) and str in get_args(kind):
            return texts[0]  # Lax conversion would read the name "null" as None.
        if isinstance(item or info, types.IntType) and not re.fullmatch(r"\d{,17}", "".join(texts)):
            raise BadRequest(f"{name!r} must be whole numbers, zero or more, not {texts[0]!r}")
        return msgspec.convert(texts if item else texts[0], kind, strict=False)
    except msgspec.DecodeError as error:
        choices = (
            get_args(get_args(kind)[0] if item else kind) if hasattr(item or info, "values") else ()
        )
        cause = f"must be one of {', '.join(choices)}" if choices else f"is not valid ({error})"
        raise BadRequest(f"{name!r} {cause}: {texts[0]!r}") from None


class Asking(Record, frozen=True):
    """What the tab may add to any request.

    A long scan is held with its estimate, after a quick look if the `effort` is "quick", unless the
    effort is "all". It counts as long sooner as one `among` several that start together, and
    it reads the variables `on_screen` first. `seen` is the revision of the partial result that the
    client has. With `in_parts` a large answer is sent as `server.parts` describes.
    """

    effort: Literal["ask", "quick", "all"] = "ask"
    among: int = 1
    on_screen: tuple[str, ...] = ()
    seen: str | None = None
    in_parts: bool = False


class _Key(NamedTuple):
    key: Hashable
    effort: str


class Services(NamedTuple):
    catalog: Catalog
    engine: Engine
    jobs: Jobs
    parts: Parts
    #: A scan of more seconds than this waits for the user's choice.
    long_seconds: float
    asking: Asking = Asking()

    def checkpoint(
        self, run: str | None, name: str, version: str | None, derive: str | None
    ) -> Checkpoint:
        """`version` is that of the stored files, and `derive` the text of a `Recipe`."""
        if run is None:
            raise BadRequest(f"the run of {name!r} is missing")
        found = self.catalog.checkpoint(run, name)
        # A page must never show one save's statistics beside the values of the next.
        if version not in (None, found.version):
            raise Changed(f"{found.name} was saved again since it was listed")
        return derived(self.catalog, found, Recipe.parse(derive)) if derive else found

    def run(self, name: str, derive: str | None) -> Run:
        found = self.catalog.run(name)
        return derived_run(self.catalog, found, Recipe.parse(derive)) if derive else found

    def poll(self, key: Hashable, work: Work[T]) -> Slow[T]:
        """A partial result that the client has seen is left out."""
        asking = self.asking
        job = _Key(key, asking.effort)
        answer = self.jobs.poll(job, self._with_scanner(work), WAIT_SECONDS, asking.on_screen)
        is_seen = asking.seen is not None and answer.revision == asking.seen
        return answer.without_result() if is_seen else answer

    def finish(self, key: Hashable, work: Work[T]) -> T:
        return self.jobs.finish(_Key(key, self.asking.effort), self._with_scanner(work))

    def forget(self, matches: Callable[[Any], bool]) -> None:
        """Drop the finished results of `poll` whose keys match."""
        self.jobs.forget(lambda job: isinstance(job, _Key) and matches(job.key))

    def _with_scanner(self, work: Work[T]) -> Callable[[Job[T]], T]:
        effort = self.asking.effort

        def run(job: Job[T]) -> T:
            def on_long_scan(estimate: Estimate, quick_look: QuickLook | None) -> None:
                if quick_look and effort != "ask":
                    quick_look()
                    job.flush()
                if effort != "all":
                    raise Held(estimate)

            seconds = self.long_seconds / max(self.asking.among, 1)
            budget = Budget(seconds, on_long_scan, lambda: job.on_screen)
            return work(self.engine.scanner(job.report, budget), job.publish)

        return run
