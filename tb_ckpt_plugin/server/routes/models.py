"""Routes about a model as a whole."""

from tb_ckpt_plugin.analysis.layers.grid import Kind
from tb_ckpt_plugin.model.variable import Role
from tb_ckpt_plugin.questions import whole_model
from tb_ckpt_plugin.questions.common import Filter, Publish
from tb_ckpt_plugin.questions.whole_model import MeasuredFigure, WholeModel
from tb_ckpt_plugin.scan.scanning import Scanner
from tb_ckpt_plugin.server.query import Services
from tb_ckpt_plugin.server.routes.checkpoints import CompareRef, VariablesRef, comparison_job
from tb_ckpt_plugin.workspace.jobs import Slow


class ModelRef(VariablesRef, frozen=True):
    """`layer` is the scope of a layer whose experts are wanted. `consent` allows a long read."""

    roles: tuple[Role, ...] = ("weight",)
    figure: str | None = None
    kind: Kind = "matrices"
    layer: str | None = None
    consent: bool = False


class ModelChangeRef(CompareRef, frozen=True, kw_only=True):
    """The added fields are those of `ModelRef`."""

    figure: str | None = None
    kind: Kind = "matrices"
    layer: str | None = None
    consent: bool = False


def model(services: Services, ref: ModelRef) -> Slow[WholeModel]:
    checkpoint = services.checkpoint(ref.run, ref.checkpoint, ref.version, ref.derive)

    def work(scanner: Scanner, publish: Publish[MeasuredFigure]) -> MeasuredFigure:
        chosen = Filter(ref.roles)
        return whole_model.of_values(checkpoint, chosen, ref.figure, scanner, consent=ref.consent)

    measured = services.poll(
        ("model", checkpoint.version, ref.roles, ref.figure, ref.consent), work
    )
    return measured.map(lambda found: found.describe(ref.kind, ref.layer))


def model_change(services: Services, ref: ModelChangeRef) -> Slow[WholeModel]:
    a = services.checkpoint(ref.run, ref.checkpoint, ref.version, ref.derive)
    b = services.checkpoint(ref.run_b, ref.checkpoint_b, ref.version_b, ref.derive_b)
    key, compare = comparison_job(services, a, b, ref, ref.run, ref.run_b)
    compared = services.poll(key, compare)
    result = compared.result
    if not compared.done or result is None:
        return compared.without_result()
    measured: Slow[MeasuredFigure] = services.poll(
        ("model", key, ref.figure, ref.consent),
        lambda scanner, _: whole_model.of_change(result, ref.figure, scanner, consent=ref.consent),
    )
    return measured.map(lambda found: found.describe(ref.kind, ref.layer))
