"""Which runs are there, and which of them are alike?"""

import time
from collections.abc import Collection, Iterable, Sequence

from tb_ckpt_plugin.discovery import choosing
from tb_ckpt_plugin.errors import NotFound
from tb_ckpt_plugin.model import names
from tb_ckpt_plugin.model.checkpoint import Checkpoint
from tb_ckpt_plugin.model.text import Record
from tb_ckpt_plugin.questions.common import Problem
from tb_ckpt_plugin.workspace.catalog import Catalog, Run
from tb_ckpt_plugin.workspace.jobs import Job
from tb_ckpt_plugin.workspace.known_faults import Fault

#: Checkpoints of one model in one format differ in size by at most this factor.
_SAME_SIZE = 1.25
#: Optimizer state, or another precision, changes the size of one model by this factor.
_SIMILAR_SIZE = 4
_UNRELATED = 2
_MOST_WARNINGS = 20
#: A tab that has just opened fetches the list and then a checkpoint. Meanwhile, looking through a
#: large logdir again would take most of the interpreter's time.
_HEAD_START_SECONDS = 0.6
FAULT_WORDS = {None: "", "damaged": "damaged", "non_finite": "holds NaN or Inf"}


class CheckpointRef(Record, frozen=True):
    run: str
    checkpoint: str


class DerivedRef(CheckpointRef, frozen=True):
    """`derive` names weights that are made from the stored ones, as `/derivations` gives it."""

    derive: str | None = None


class CheckpointInfo(Record, frozen=True):
    """`modified` is in Unix seconds, and `version` differs whenever the files do.
    `fault` is what an earlier reading of its values found."""

    name: str
    series: str
    step: int | None
    epoch: int | None
    format: str
    bytes: int
    modified: float
    version: str
    problem: Problem | None = None
    fault: Fault | None = None


class RunInfo(Record, frozen=True):
    """Checkpoints are oldest first. `newest` is the one that the run stands for.
    In a run that is `unread`, steps come from names and problems are not yet known."""

    name: str
    checkpoints: list[CheckpointInfo]
    newest: str
    unread: bool = False


class RunList(Record, frozen=True):
    """`places` is where the search looked, and `warnings` says what it could not look at."""

    runs: list[RunInfo]
    places: list[str]
    warnings: list[str]

    @property
    def nbytes(self) -> int:
        return 500 * sum(len(run.checkpoints) for run in self.runs)


class Relative(CheckpointRef, frozen=True):
    """The checkpoint of another run that is the best match for a given one."""

    series: str


class Relatives(Record, frozen=True):
    """`runs` has the likeliest to hold the same model first. `lineup` is the default comparison."""

    runs: list[Relative]
    lineup: list[CheckpointRef]


def checkpoint_in(run: Run, name: str) -> Checkpoint:
    """As it is listed, without opening it."""
    for checkpoint in run.checkpoints:
        if checkpoint.name == name:
            return checkpoint
    raise NotFound(f"run {run.name!r} has no checkpoint {name!r}")


def list_runs(catalog: Catalog) -> RunList:
    """Looks at the disk again, and reads every header that is not known."""
    catalog.scan()
    return describe(catalog, catalog.runs())


def browse(catalog: Catalog, shown: Collection[str], job: Job[RunList]) -> RunList:
    """The list for the tab: first from names alone, and then with what the headers say."""
    asked, seen = time.perf_counter(), None

    def preview() -> None:
        nonlocal seen
        job.report(0)
        if (state := (catalog.run_names, catalog.advice)) != seen and any(state):
            job.preview(describe(catalog, catalog.outline()))
        seen = state

    # TensorBoard's `is_active` has usually begun to look already.
    catalog.watch_first_scan(preview)
    preview()
    if catalog.is_large and not shown:
        time.sleep(_HEAD_START_SECONDS)
    catalog.scan(since=asked, shown=shown)
    runs = {run.name: run for run in catalog.outline()}
    for run in catalog.runs(job.report, shown):
        runs[run.name] = run
        job.publish(lambda: describe(catalog, runs.values()))
    return describe(catalog, runs.values())


def describe(catalog: Catalog, runs: Iterable[Run]) -> RunList:
    places = [names.printable(place.path) for place in catalog.places]
    described = [_run_info(run) for run in runs if run.checkpoints]
    return RunList(described, places, [*catalog.warnings[:_MOST_WARNINGS], *catalog.advice])


def _run_info(run: Run) -> RunInfo:
    checkpoints = [
        CheckpointInfo(
            *(c.name, c.series, c.step, c.epoch, c.source.format.name),
            *(c.nbytes, c.modified, c.version, Problem.of(run.problem_of(c))),
            run.faults.get(c.name),
        )
        for c in run.checkpoints
    ]
    newest = choosing.newest(run.checkpoints, run.problem_of)
    return RunInfo(run.name, checkpoints, newest.name, unread=not run.stored)


def relatives(runs: Sequence[Run], to: CheckpointRef) -> Relatives:
    """Judged from the listing alone, by format, series and size."""
    home = next((run for run in runs if run.name == to.run), Run(to.run, [], {}))
    own = next((c for c in home.checkpoints if c.name == to.checkpoint), None)
    matches = [
        (_distance(own, other), position, Relative(run.name, other.name, other.series))
        for position, run in enumerate(runs)
        if run is not home and (other := _best_match(run, own))
    ]
    matches.sort(key=lambda match: match[:2])
    across = []
    if matches:
        distance, position, theirs = matches[0]
        # The run that is listed first is taken for the baseline.
        is_before = home in runs[position:]
        across = [CheckpointRef(theirs.run, theirs.checkpoint), to][:: 1 if is_before else -1]
    siblings = [c for c in home.checkpoints if own and c.series == own.series]
    lineup = (
        (across if across and distance < _UNRELATED else None)
        or _neighbours(home, siblings, to)
        or _neighbours(home, home.checkpoints, to)
        or across
    )
    return Relatives([relative for *_, relative in matches], lineup or [to])


def _best_match(run: Run, own: Checkpoint | None) -> Checkpoint | None:
    readable = [c for c in run.checkpoints if not run.problem_of(c)]
    alike = [c for c in readable if own and c.series == own.series] or readable
    return choosing.newest(alike, run.problem_of) if alike else None


def _distance(own: Checkpoint | None, other: Checkpoint) -> int:
    if own is None:
        return _UNRELATED
    ratio = max(own.nbytes, other.nbytes) / (min(own.nbytes, other.nbytes) or 1)
    if own.source.format.name == other.source.format.name and ratio <= _SAME_SIZE:
        return 0
    return 1 if own.series == other.series and ratio <= _SIMILAR_SIZE else _UNRELATED


def _neighbours(run: Run, among: list[Checkpoint], own: CheckpointRef) -> list[CheckpointRef]:
    """`own` with the readable checkpoint before it or, if it is the first, the one after."""
    usable = [c.name for c in among if c.name == own.checkpoint or not run.problem_of(c)]
    start = max(usable.index(own.checkpoint) - 1, 0) if own.checkpoint in usable else 0
    return [CheckpointRef(run.name, name) for name in usable[start : start + 2] if usable[1:]]
