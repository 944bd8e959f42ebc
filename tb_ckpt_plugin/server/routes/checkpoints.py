"""Routes about one checkpoint, or two."""

from typing import Literal

from tb_ckpt_plugin.analysis.compare.comparison import Comparison
from tb_ckpt_plugin.model.text import to_json
from tb_ckpt_plugin.questions import compare as comparing
from tb_ckpt_plugin.questions import derivations as deriving
from tb_ckpt_plugin.questions import inspect
from tb_ckpt_plugin.questions.common import Filter
from tb_ckpt_plugin.questions.runs import DerivedRef
from tb_ckpt_plugin.server.query import Services, Work
from tb_ckpt_plugin.server.responses import Download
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


class ComparisonFileRef(CompareRef, frozen=True, kw_only=True):
    format: Literal["csv", "json"]


def variables(services: Services, ref: VariablesRef) -> inspect.Listing:
    return inspect.inspect(
        services.checkpoint(ref.run, ref.checkpoint, ref.version, ref.derive), Filter()
    )


def derivations(services: Services, ref: deriving.DerivationsRequest) -> deriving.Derivations:
    return deriving.derivations(services.catalog, ref)


def sparklines(services: Services, ref: SparklinesRef) -> inspect.Sparklines:
    checkpoint = services.checkpoint(ref.run, ref.checkpoint, ref.version, ref.derive)
    return inspect.sparklines(checkpoint, ref.variable)


def compare(services: Services, ref: CompareRef) -> Slow[comparing.ComparisonTable]:
    return services.poll(*_comparison(services, ref)).map(comparing.table)


def comparison_file(services: Services, ref: ComparisonFileRef) -> Download:
    result = services.finish(*_comparison(services, ref))
    is_csv = ref.format == "csv"
    body = comparing.as_csv(result).encode() if is_csv else to_json(comparing.table(result))
    return Download(body, f"{ref.checkpoint}-vs-{ref.checkpoint_b}", ref.format)


def _comparison(services: Services, ref: CompareRef) -> tuple[object, Work[Comparison]]:
    a = services.checkpoint(ref.run, ref.checkpoint, ref.version, ref.derive)
    b = services.checkpoint(ref.run_b, ref.checkpoint_b, ref.version_b, ref.derive_b)
    options = [getattr(ref, field) for field in comparing.CompareRequest.__struct_fields__]
    key = ("compare", a.version, b.version, *options)
    return key, lambda scanner, publish: comparing.compare(a, b, ref, scanner, publish)
