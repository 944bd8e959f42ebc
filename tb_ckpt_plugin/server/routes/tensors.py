"""One tensor's values and statistics."""

from werkzeug import Response

from tb_ckpt_plugin import limits
from tb_ckpt_plugin.analysis.tensor import distributions, exports
from tb_ckpt_plugin.analysis.tensor.distributions import Distribution
from tb_ckpt_plugin.analysis.tensor.pictures import Downsample, Picture
from tb_ckpt_plugin.analysis.tensor.rows import row_report
from tb_ckpt_plugin.errors import BadRequest
from tb_ckpt_plugin.model import dtypes, text
from tb_ckpt_plugin.model.views import Selected
from tb_ckpt_plugin.scan.scanning import Scanner
from tb_ckpt_plugin.server import responses
from tb_ckpt_plugin.server.query import Query
from tb_ckpt_plugin.workspace.jobs import Job, Outcome

_CELLS = 20_000
_CELL_CHARACTERS = 2_000
_PICTURE_BINS = 1024 * 1024
#: Work up to this size is done in the request itself, so that it never queues behind a scan.
_AT_ONCE_ELEMENTS = 2 << 20
_SAMPLE_ELEMENTS = 1 << 18


def slice_(query: Query) -> Response:
    form = query.choice("format", ("json", "npy", "csv"))
    tensor, chosen = query.selection()
    selected = Selected(tensor, chosen.ranges)
    exports.require_exportable(selected, as_text=form != "npy")
    values = selected.read_all().reshape(chosen.shape)
    if form == "json":
        return responses.as_json(query.request, exports.values_json(values))
    if form == "npy":
        response = responses.send(query.request, exports.values_npy(values), responses.BINARY)
    else:
        response = responses.send(query.request, exports.values_csv(values).encode(), "text/csv")
    return responses.attachment(
        response, f"{query.text('checkpoint')}-{query.text('variable')}", form
    )


def layout(query: Query) -> Response:
    tensor, chosen = query.selection()
    tensor.require_readable()
    axes = [
        {"start": axis.start, "step": axis.step, "count": len(axis), "fixed": i in chosen.fixed}
        for i, axis in enumerate(chosen.ranges)
    ]
    body = {"shape": tensor.shape, "dtype": dtypes.label(tensor.dtype), "axes": axes}
    return responses.as_json(query.request, body)


def cells(query: Query) -> Response:
    window, _ = query.window(exact=True)
    limits.require(window.size, _CELLS, "the number of cells")
    spelled = [
        cell
        if len(cell) <= _CELL_CHARACTERS
        else f"{cell[:_CELL_CHARACTERS]}\N{HORIZONTAL ELLIPSIS}"
        for cell in text.exact_text(window.read_all())
    ]
    width = window.shape[1] or 1
    values = [spelled[start : start + width] for start in range(0, len(spelled), width)]
    return responses.as_json(query.request, {"values": values})


def picture(query: Query) -> Response:
    window, plane = query.window()
    sizes = query.count("pool_rows", 1), query.count("pool_columns", 1)
    if 0 in sizes:
        raise BadRequest("a bin must cover at least one cell")
    pool = Downsample(window, sizes)
    pool.require_possible()
    limits.require(pool.bins[0] * pool.bins[1], _PICTURE_BINS, "the number of bins")
    if window.size <= _AT_ONCE_ELEMENTS:
        return responses.picture(query.request, Outcome(True, 1, pool.at_once()))

    def work(job: Job[Picture], scanner: Scanner) -> Picture:
        if not plane.is_folded:
            job.preview(pool.sample())
        pooled = scanner.one(pool)
        job.nbytes = pooled.nbytes
        return pooled

    return responses.picture(query.request, query.poll(("picture", window.identity(), sizes), work))


def summary(query: Query) -> Response:
    tensor = query.tensor()

    def work(job: Job[Distribution], scanner: Scanner) -> Distribution:
        if tensor.size > _AT_ONCE_ELEMENTS:
            job.preview(distributions.estimate(tensor, _SAMPLE_ELEMENTS))
        return distributions.distribution(tensor, scanner)

    tensor.require_readable()
    outcome = query.poll(("summary", tensor.identity()), work)
    return responses.slow(query.request, outcome)


def rows(query: Query) -> Response:
    sides = query.sides()
    key = ("rows", *(side.identity() for side in sides))
    return responses.slow(query.request, query.poll(key, lambda _, s: row_report(sides, s)))
