"""Routes about a matrix row by row."""

from collections.abc import Hashable

from tb_ckpt_plugin.questions import rows as by_row
from tb_ckpt_plugin.questions.rows import NamedRows, RowPage, RowReport, RowsRef
from tb_ckpt_plugin.server.query import Services, Work
from tb_ckpt_plugin.server.responses import Download
from tb_ckpt_plugin.server.routes.tensors import checkpoints_of
from tb_ckpt_plugin.workspace.jobs import Slow


class RowPageRef(RowsRef, frozen=True):
    """Without `find`, a page of the list. With it, of the rows that have that token or number."""

    find: str = ""
    offset: int = 0


def _job(services: Services, ref: RowsRef) -> tuple[Hashable, Work[NamedRows]]:
    a, b = checkpoints_of(services, ref)
    named = ref.variable, ref.variable_b, ref.view_a, ref.view_b, ref.along
    key = ("rows", a.version, b.version if b else None, *named)
    return key, lambda scanner, _: by_row.read(a, b, ref, scanner)


def rows(services: Services, ref: RowsRef) -> Slow[RowReport]:
    return services.poll(*_job(services, ref)).map(NamedRows.report)


def row_page(services: Services, ref: RowPageRef) -> Slow[RowPage]:
    return services.poll(*_job(services, ref)).map(lambda found: found.page(ref.find, ref.offset))


def rows_file(services: Services, ref: RowsRef) -> Download:
    found = services.finish(*_job(services, ref))
    return Download(found.as_csv().encode(), f"{ref.variable}-{ref.along}s", "csv")
