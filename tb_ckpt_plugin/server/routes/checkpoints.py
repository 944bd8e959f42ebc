"""Routes about one checkpoint, or two."""

import functools
from typing import Literal

from msgspec.structs import replace

from tb_ckpt_plugin.analysis.compare.comparison import Comparison
from tb_ckpt_plugin.discovery import choosing
from tb_ckpt_plugin.errors import Changed, CheckpointError
from tb_ckpt_plugin.model.checkpoint import Checkpoint
from tb_ckpt_plugin.questions import compare as comparing
from tb_ckpt_plugin.questions import comparison_export as exporting
from tb_ckpt_plugin.questions import derivations as deriving
from tb_ckpt_plugin.questions import inspect
from tb_ckpt_plugin.questions import sizes as sizing
from tb_ckpt_plugin.questions.common import Filter, Publish
from tb_ckpt_plugin.questions.runs import DerivedRef, checkpoint_in
from tb_ckpt_plugin.scan.scanning import Scanner
from tb_ckpt_plugin.server.query import Services, Work
from tb_ckpt_plugin.server.responses import Download
from tb_ckpt_plugin.storage import files
from tb_ckpt_plugin.workspace.jobs import Slow


class VariablesRef(DerivedRef, frozen=True):
    version: str | None = None


class SparklinesRef(VariablesRef, frozen=True):
    variable: tuple[str, ...] = ()


class CompareRef(comparing.CompareRequest, frozen=True, kw_only=True):
    run: str
    checkpoint: str
    run_b: str
    checkpoint_b: str
    version: str | None = None
    version_b: str | None = None
    derive: str | None = None
    derive_b: str | None = None


class ComparisonFileRef(exporting.ExportRequest, frozen=True, kw_only=True):
    """`compared` has a run, a checkpoint and its version or "" for each column."""

    run: str
    checkpoint: str
    version: str | None = None
    derive: str | None = None
    #: For each column, or for none.
    derive_b: tuple[str, ...] = ()
    compared: tuple[tuple[str, str, str], ...]
    #: The active column.
    column: int = 0
    format: Literal["csv", "json"]


def variables(services: Services, ref: VariablesRef) -> inspect.Listing:
    checkpoint = services.checkpoint(ref.run, ref.checkpoint, ref.version, ref.derive)
    key = ("variables", checkpoint.version, checkpoint.name)
    listing = services.jobs.finish(key, lambda job: inspect.inspect(checkpoint, Filter()))
    # Settings beside the checkpoint are no part of its version.
    return replace(listing, details=dict(checkpoint.details))


def derivations(services: Services, ref: deriving.DerivationsRequest) -> deriving.Derivations:
    return deriving.derivations(services.catalog, ref)


def prepare_first_screen(services: Services) -> None:
    """A click on the tab shows the newest save of the first run. This does the work of its
    requests beforehand, the list's first."""
    # Every run is put in order, as the list needs them all.
    for run in list(services.catalog.outline())[:1]:
        newest = choosing.newest(run.checkpoints, run.problem_of)
        if not files.is_remote(newest.path):
            services.parts.outline(variables(services, VariablesRef(run.name, newest.name)))
            derivations(services, deriving.DerivationsRequest(((run.name, newest.name),)))
            services.catalog.headers.read([newest.source])


def sparklines(services: Services, ref: SparklinesRef) -> inspect.Sparklines:
    checkpoint = services.checkpoint(ref.run, ref.checkpoint, ref.version, ref.derive)
    return inspect.sparklines(checkpoint, ref.variable)


def sizes(services: Services, ref: VariablesRef) -> sizing.Sizes:
    return sizing.sizes(services.checkpoint(ref.run, ref.checkpoint, ref.version, None))


def compare(services: Services, ref: CompareRef) -> Slow[comparing.ComparisonTable]:
    a = services.checkpoint(ref.run, ref.checkpoint, ref.version, ref.derive)
    b = services.checkpoint(ref.run_b, ref.checkpoint_b, ref.version_b, ref.derive_b)
    answer = services.poll(*comparison_job(services, a, b, ref, ref.run, ref.run_b))
    if answer.done:
        runs = services.catalog.run(ref.run), services.catalog.run(ref.run_b)
        answer = answer.map(lambda kept: comparing.with_settings(kept, a, b, runs))
    return answer.map(comparing.table)


def comparison_file(services: Services, ref: ComparisonFileRef) -> Download:
    a = services.checkpoint(ref.run, ref.checkpoint, ref.version, ref.derive)
    listed = functools.cache(services.catalog.run)
    baseline = exporting.Side(ref.run, a.name, checkpoint_in(listed(ref.run), a.name).step)

    def column(run: str, name: str, version: str, derive: str) -> exporting.Column:
        side = exporting.Side(run, name, None)
        try:
            b = services.checkpoint(run, name, version or None, derive)
            side = exporting.Side(run, b.name, checkpoint_in(listed(run), b.name).step)
            result = services.finish(*comparison_job(services, a, b, ref, ref.run, run))
            result = comparing.with_settings(result, a, b, (listed(ref.run), listed(run)))
            return exporting.Column(baseline, side, result)
        except Changed:
            raise  # An export must hold the figures that are on the screen.
        except CheckpointError as error:
            return exporting.Column(baseline, side, Comparison([]), str(error))

    recipes = iter(ref.derive_b)
    columns = [column(*named, next(recipes, "")) for named in ref.compared]
    if ref.format == "csv":
        return Download(exporting.as_csv(columns, ref).encode(), "comparison", "csv")
    active = min(ref.column, len(columns) - 1)
    return Download(exporting.as_json(columns, ref, active), "comparison", "json")


def comparison_job(
    services: Services,
    a: Checkpoint,
    b: Checkpoint,
    ref: comparing.CompareRequest,
    run_a: str,
    run_b: str,
) -> tuple[object, Work[Comparison]]:
    options = [getattr(ref, field) for field in comparing.CompareRequest.__struct_fields__]
    key = ("compare", a.version, b.version, *options)

    def work(scanner: Scanner, publish: Publish[Comparison]) -> Comparison:
        runs = services.catalog.run(run_a), services.catalog.run(run_b)
        return comparing.compare(a, b, ref, scanner, publish, runs=runs)

    return key, work
