"""Which runs does a history read? The tab names them, and the command and the API give paths."""

from collections.abc import Sequence
from typing import NamedTuple

from msgspec.structs import replace

from tb_ckpt_plugin.derived import source
from tb_ckpt_plugin.derived.recipes import Recipe
from tb_ckpt_plugin.discovery.opening import open_checkpoint
from tb_ckpt_plugin.model.checkpoint import Checkpoint
from tb_ckpt_plugin.questions import long_runs
from tb_ckpt_plugin.questions.common import unwatched
from tb_ckpt_plugin.questions.derive import Deriver, measured_from
from tb_ckpt_plugin.questions.examining import examine
from tb_ckpt_plugin.questions.history import History, HistoryRequest, describe, history, plan_of
from tb_ckpt_plugin.scan.scanning import Scanner
from tb_ckpt_plugin.workspace.catalog import Catalog, Run
from tb_ckpt_plugin.workspace.derivations import derived_run
from tb_ckpt_plugin.workspace.disk_cache import DiskCache
from tb_ckpt_plugin.workspace.paths import Path, run_around


class HistoryRef(HistoryRequest, frozen=True, kw_only=True):
    run: str
    run_b: str | None = None
    derive: str | None = None


class HistoryPaths(NamedTuple):
    """`against` is another run, and `base` one fixed checkpoint. Either decides the metric."""

    run: Path
    against: Path | None = None
    base: str | None = None
    ignore: Sequence[str] = ()


def named_runs(catalog: Catalog, ref: HistoryRef) -> tuple[Run, Run | None]:
    """The run, and the other one if the metric needs it."""
    run_b = ref.run_b if ref.metric in ("run", "base") else None
    run, other = catalog.run(ref.run), catalog.run(run_b) if run_b else None
    if not ref.derive:
        return run, other
    name = (
        (run_b, ref.checkpoint_b) if ref.metric == "base" and run_b and ref.checkpoint_b else None
    )
    recipe = Recipe.parse(ref.derive)
    own, theirs = measured_from(name and catalog.checkpoint(*name), recipe)
    own = own if own == theirs else replace(own, base=name)
    return derived_run(catalog, run, own), other and derived_run(catalog, other, theirs)


def history_at(
    paths: HistoryPaths,
    request: HistoryRequest,
    cache: DiskCache,
    scanner: Scanner,
    deriver: Deriver | None = None,
) -> History:
    """A series that is not asked for by name is that of the path."""
    run, series = run_around(paths.run, cache, paths.ignore)
    other, series_b, base = None, None, None
    if paths.against:
        other, series_b = run_around(paths.against, cache, paths.ignore)
        request = replace(request, metric="run")
    elif paths.base:
        base = open_checkpoint(paths.base)
        other = Run.of(paths.base, [base], cache)
        request = replace(request, metric="base", checkpoint_b=base.name)
    if request.series is not None:
        series = series_b = request.series
    request = replace(request, series=series, series_b=series_b)
    if deriver:
        own = [c for c in run.checkpoints if c.series == series and not run.problem_of(c)]
        recipe = deriver.recipe("change", own[-1:]) if own else Recipe()
        if recipe != Recipe():
            return _derived_history(run, request, scanner, other, base, deriver, recipe)
    return history(run, request, scanner, other)


def _derived_history(
    stored: Run,
    request: HistoryRequest,
    scanner: Scanner,
    other: Run | None,
    base: Checkpoint | None,
    deriver: Deriver,
    recipe: Recipe,
) -> History:
    """As in the tab, the findings are about the stored run, with its optimizer."""
    own, theirs = measured_from(base, recipe)
    base = None if own == theirs else base

    def derived(run: Run, how: Recipe) -> Run:
        return run._replace(checkpoints=[deriver.apply(how, c, base=base) for c in run.checkpoints])

    run, other = derived(stored, own), other and derived(other, theirs)
    plans = [(run, plan_of(run, request, other))]
    plans += [(stored, plan_of(stored, replace(request, metric="previous"), None))]
    long_runs.announce(plans, scanner)
    shown, judged = (examine(*plan, part, unwatched) for plan, part in scanner.each(plans))
    columns = shown.evidence.tables[0].columns
    # If no save could be derived, this raises the reason.
    sound = next((column for column in reversed(columns) if not column.problem), columns[-1])
    notes = tuple(source.notes(sound.checkpoint))
    return replace(describe(shown, request, run, other, judged=judged), derivation=notes)
