"""Routes about one tensor, or a pair."""

from typing import Literal

from tb_ckpt_plugin import limits
from tb_ckpt_plugin.analysis.tensor import distributions, exports, spectra
from tb_ckpt_plugin.analysis.tensor.differences import Differ
from tb_ckpt_plugin.analysis.tensor.distributions import Distribution
from tb_ckpt_plugin.analysis.tensor.locating import Locate, Target
from tb_ckpt_plugin.analysis.tensor.pictures import Downsample, Picture
from tb_ckpt_plugin.errors import BadRequest
from tb_ckpt_plugin.model.checkpoint import Checkpoint
from tb_ckpt_plugin.model.tensor import Tensor
from tb_ckpt_plugin.model.text import to_json
from tb_ckpt_plugin.model.views import Selected
from tb_ckpt_plugin.questions import compare, views
from tb_ckpt_plugin.questions.views import TensorRef, ViewRef, WindowRef
from tb_ckpt_plugin.scan.scanning import Scanner
from tb_ckpt_plugin.server import responses
from tb_ckpt_plugin.server.query import WAIT_SECONDS, Services
from tb_ckpt_plugin.server.responses import Download
from tb_ckpt_plugin.workspace.jobs import Job, Slow

_PICTURE_BINS = 1024 * 1024
#: Work up to this size is done in the request itself, so that it never queues behind a scan.
_AT_ONCE_ELEMENTS = 2 << 20
_SAMPLE_ELEMENTS = 1 << 18


class SliceRef(ViewRef, frozen=True):
    format: Literal["json", "npy", "csv"] = "json"


class PictureRef(WindowRef, frozen=True):
    """A bin covers this many cells, counted from `top` and `left`."""

    pool_rows: int = 1
    pool_columns: int = 1


class LocateRef(WindowRef, frozen=True, kw_only=True):
    """With `rows` or `columns`, the answer is a cell of the window. Else it is a tensor's index."""

    target: Target


def checkpoints_of(services: Services, ref: TensorRef) -> tuple[Checkpoint, Checkpoint | None]:
    a, b = services.checkpoint(ref.run, ref.checkpoint, ref.version, ref.derive), None
    if ref.checkpoint_b is not None:
        b = services.checkpoint(ref.run_b, ref.checkpoint_b, ref.version_b, ref.derive_b)
    return a, b


def _sides(services: Services, ref: TensorRef) -> tuple[Tensor, ...]:
    return views.sides(*checkpoints_of(services, ref), ref)


def _tensor(services: Services, ref: TensorRef, *, exact: bool = False) -> Tensor:
    return views.side(_sides(services, ref), ref, exact=exact)


def slice_(services: Services, ref: SliceRef) -> Download:
    tensor, chosen = views.select(_tensor(services, ref), ref)
    selected = Selected(tensor, chosen.ranges)
    exports.require_exportable(selected, as_text=ref.format != "npy")
    values = selected.read_all().reshape(chosen.shape)
    if ref.format == "json":
        return Download(to_json(exports.values_json(values)), None, "json")
    is_npy = ref.format == "npy"
    body = exports.values_npy(values) if is_npy else exports.values_csv(values).encode()
    return Download(body, f"{ref.checkpoint}-{ref.variable}", ref.format)


def layout(services: Services, ref: ViewRef) -> views.Layout:
    return views.layout(_tensor(services, ref), ref)


def cells(services: Services, ref: WindowRef) -> views.Cells:
    return views.cells(views.window(_tensor(services, ref, exact=True), ref)[0])


def picture(services: Services, ref: PictureRef) -> Download:
    window, plane = views.window(_tensor(services, ref), ref)
    sizes = ref.pool_rows, ref.pool_columns
    if 0 in sizes:
        raise BadRequest("a bin must cover at least one cell")
    pool = Downsample(window, sizes)
    pool.require_possible()
    limits.require(pool.bins[0] * pool.bins[1], _PICTURE_BINS, "the number of bins")
    if window.size <= _AT_ONCE_ELEMENTS:
        return responses.picture(Slow(True, 1, pool.at_once()))

    def work(job: Job[Picture]) -> Picture:
        if not plane.is_folded:
            job.preview(pool.sample())
        return services.engine.scanner(job.report).one(pool)

    key = ("picture", window.identity(), sizes)
    return responses.picture(services.jobs.poll(key, work, WAIT_SECONDS))


def locate(services: Services, ref: LocateRef) -> Slow[views.Location]:
    tensor = _tensor(services, ref)
    if ref.rows or ref.columns:
        tensor, _ = views.window(tensor, ref)
    search = Locate(tensor, ref.target)
    search.require_possible()

    def work(scanner: Scanner) -> views.Location:
        found = scanner.one(search)
        return views.Location(found.position if found else None)

    if tensor.size <= _AT_ONCE_ELEMENTS:
        return Slow(True, 1, work(Scanner()))
    key = ("locate", tensor.identity(), ref.target)
    return services.poll(key, lambda scanner, _: work(scanner))


def summary(services: Services, ref: TensorRef) -> Slow[Distribution]:
    tensor = _tensor(services, ref)

    def work(job: Job[Distribution]) -> Distribution:
        if tensor.size > _AT_ONCE_ELEMENTS:
            job.preview(distributions.estimate(tensor, _SAMPLE_ELEMENTS))
        return distributions.distribution(tensor, services.engine.scanner(job.report))

    return services.jobs.poll(("summary", tensor.identity()), work, WAIT_SECONDS)


def spectrum(services: Services, ref: TensorRef) -> Slow[spectra.Spectrum]:
    tensor = _tensor(services, ref)
    key = ("spectrum", tensor.identity())
    return services.poll(key, lambda scanner, _: spectra.spectrum(tensor, scanner))


def difference(services: Services, ref: TensorRef) -> Slow[compare.Figures]:
    sides = _sides(services, ref)
    if len(sides) != 2:
        raise BadRequest("the parameter 'checkpoint_b' is missing")
    differ = Differ(sides[0], sides[1])
    differ.require_possible()
    key = ("difference", *(side.identity() for side in sides))
    return services.poll(key, lambda scanner, _: scanner.one(differ)).map(compare.figures)
