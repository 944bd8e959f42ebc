"""Routes about whole runs."""

from tb_ckpt_plugin.model.text import Record
from tb_ckpt_plugin.questions import check
from tb_ckpt_plugin.questions import history as histories
from tb_ckpt_plugin.questions import runs as listing
from tb_ckpt_plugin.questions import scalars as placing
from tb_ckpt_plugin.questions import trace as tracing
from tb_ckpt_plugin.questions.common import Publish, Steps
from tb_ckpt_plugin.questions.history_sources import HistoryRef, named_runs
from tb_ckpt_plugin.questions.runs import CheckpointRef, DerivedRef, RunList
from tb_ckpt_plugin.scan.scanning import Scanner
from tb_ckpt_plugin.server.query import WAIT_SECONDS, Services
from tb_ckpt_plugin.workspace.jobs import Slow


class ScanRef(Record, frozen=True):
    """A new value of `scan` looks at the disk again."""

    scan: str = ""


class CatalogRef(ScanRef, frozen=True):
    """`show` names the runs that are on show, which are looked at first and in full."""

    show: tuple[str, ...] = ()


class RunRef(ScanRef, frozen=True, kw_only=True):
    run: str
    first_step: int | None = None
    last_step: int | None = None
    every: int = 1


class TraceRef(DerivedRef, frozen=True, kw_only=True):
    variable: str
    of_run: str
    of_series: str | None = None
    histograms: bool = False
    version: str | None = None


class ScalarsRef(placing.ScalarsRequest, frozen=True, kw_only=True):
    run: str


def runs(services: Services, ref: ScanRef) -> RunList:
    return listing.list_runs(services.catalog)


def catalog(services: Services, ref: CatalogRef) -> Slow[RunList]:
    return services.jobs.poll(
        ("catalog", ref.scan, ref.show),
        lambda job: listing.browse(services.catalog, ref.show, job),
        WAIT_SECONDS,
    )


def relatives(services: Services, ref: CheckpointRef) -> listing.Relatives:
    return listing.relatives(list(services.catalog.outline()), ref)


def verify(services: Services, ref: RunRef) -> Slow[check.Check]:
    steps = Steps(ref.first_step, ref.last_step, ref.every)

    def work(scanner: Scanner, publish: Publish[check.Check]) -> check.Check:
        services.catalog.scan()
        return check.check_steps(services.catalog.run(ref.run), steps, scanner, publish)

    key = ("verify", ref.run, ref.scan, steps)
    answer = services.poll(key, work)
    if answer.done:
        # The next press reads the disk again, and History hears of any damage that this one found.
        services.forget(lambda other: other == key or other[:2] == ("history", ref.run))
    return answer


def history(services: Services, ref: HistoryRef) -> Slow[histories.History]:
    catalog = services.catalog
    run, other = named_runs(catalog, ref)
    report = services.poll(
        ("history", run.name, run.version, other and other.version, ref.to_read),
        lambda scanner, publish: histories.read(run, ref, scanner, other, publish, catalog.kept),
    )
    return report.map(lambda found: histories.describe(found, ref, run, other, digits=5))


def trace(services: Services, ref: TraceRef) -> Slow[tracing.Trace]:
    home = services.checkpoint(ref.run, ref.checkpoint, ref.version, ref.derive)
    name, run = home[ref.variable].name, services.run(ref.of_run, ref.derive)
    series = histories.track_of(run, ref.of_series).checkpoints
    return services.poll(
        ("trace", run.version, ref.of_series, home.version, name, ref.histograms),
        lambda scanner, publish: tracing.trace(
            home, name, series, scanner, publish, histograms=ref.histograms
        ),
    )


def scalars(services: Services, ref: ScalarsRef) -> placing.Scalars:
    return placing.of_listed(services.catalog, ref.run, ref)
