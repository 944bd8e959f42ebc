"""What was a scalar, such as the loss, at each save?"""

from collections.abc import Sequence

from tb_ckpt_plugin import words
from tb_ckpt_plugin.errors import BadRequest
from tb_ckpt_plugin.model import names
from tb_ckpt_plugin.model.text import Num, Record
from tb_ckpt_plugin.scalars import tags
from tb_ckpt_plugin.scalars.beside import PlacedScalar, thinned
from tb_ckpt_plugin.scalars.logs import Curve
from tb_ckpt_plugin.scalars.placement.formula import Formula, parse
from tb_ckpt_plugin.workspace.catalog import Catalog, Run
from tb_ckpt_plugin.workspace.run_scalars import RunScalars

_CURVE_POINTS = 5000


class ScalarsRequest(Record, frozen=True):
    """`placements` are the user's corrections, as (tag, formula).

    With `curve`, the answer has the curve against the steps of `series`, and the default is the
    loss that was logged most often. Without, the default is a validation loss.
    """

    source: str | None = None
    tag: str | None = None
    placements: tuple[tuple[str, str], ...] = ()
    curve: bool = True
    series: str | None = None


class ScalarName(Record, frozen=True):
    """`source` is the run of event files, which often lies beside the checkpoints."""

    source: str
    tag: str


class ScalarChoice(ScalarName, frozen=True):
    """`label` is the tag, after as much of the source as tells it from the others."""

    label: str


class SaveScalar(Record, frozen=True):
    """`step` is the one that the value was logged under. Unless `exact`, that was earlier."""

    checkpoint: str
    value: Num
    step: int
    exact: bool


class Scalars(Record, frozen=True):
    """`chosen` is null if there are no scalars. `placement` says how the `saves` were given their
    values or, if there are none, why; `rivals` are then the formulas that the evidence allows."""

    choices: list[ScalarChoice]
    chosen: ScalarName | None
    steps: list[float]
    values: list[Num]
    saves: list[SaveScalar]
    best: str | None
    placement: str
    rivals: list[str]
    problems: list[str]


def scalars(run: Run, request: ScalarsRequest) -> Scalars:
    logged = RunScalars(run)
    formulas: dict[str, Formula] = {}
    for tag, text in request.placements:
        try:
            formulas[tag] = parse(text)
        except BadRequest as error:
            logged.problems.append(str(error))
    order = tags.progress_first if request.curve else tags.rating_first
    placed = logged.place(request.source, request.tag, formulas, order)
    return _describe(logged, placed, request)


def of_listed(catalog: Catalog, name: str, request: ScalarsRequest) -> Scalars:
    # The sidebar asks about every run in sight, and reading a run's headers may take long.
    is_unlogged = name in catalog.logdir.run_names and not catalog.logdir.sources_of(name).names
    return scalars(Run(name, [], {}) if is_unlogged else catalog.run(name), request)


def named(run: Run, text: str | None, placement: str | None = None) -> Scalars:
    """The scalar that a user calls `tag` or `folder/tag`, without its curve."""
    logged, formula = RunScalars(run), parse(placement) if placement else None
    formulas = {curve.tag: formula for curve in logged.curves} if formula else {}
    name = (None, None) if text is None else logged.named(text)
    placed = logged.place(name[0], name[1], formulas) if name else None
    return _describe(logged, placed, ScalarsRequest(curve=False))


def _describe(logged: RunScalars, placed: PlacedScalar | None, request: ScalarsRequest) -> Scalars:
    choices = _choices(logged.curves)
    if placed is None:
        return Scalars(choices, None, [], [], [], None, "", [], logged.problems)
    steps, values = thinned(*placed.on_axis(request.series), _CURVE_POINTS if request.curve else 0)
    return Scalars(
        choices,
        ScalarName(placed.curve.log.source, placed.curve.tag),
        [int(step) if step.is_integer() else round(step, 6) for step in steps.tolist()],
        values.tolist(),
        [SaveScalar(name, at.value, at.step, not at.lag) for name, at in placed.values.items()],
        placed.best.name if placed.best else None,
        placed.placement.reason,
        list(placed.placement.rivals),
        logged.problems,
    )


def _choices(curves: Sequence[Curve]) -> list[ScalarChoice]:
    sources: dict[str, set[str]] = {}
    for curve in sorted(curves, key=tags.rating_first):
        sources.setdefault(curve.tag, set()).add(curve.log.source)
    choices = []
    for tag, own in sources.items():
        ends = {source: source.rpartition("/")[2] for source in own}
        for source in sorted(own, key=names.natural):
            folder = ends[source] if len(set(ends.values())) == len(own) else source
            choices.append(ScalarChoice(source, tag, f"{folder}/{tag}" if len(own) > 1 else tag))
    return choices


def why_none(answer: Scalars, asked: str | None) -> str:
    """For an answer without values."""
    if answer.chosen:
        return f"{answer.chosen.tag} has no values at the saves: {answer.placement}"
    if not answer.choices:
        return "no event files with scalars were found for it"
    return f"it has no scalar {asked!r}, but {words.listed([c.label for c in answer.choices], 6)}"
