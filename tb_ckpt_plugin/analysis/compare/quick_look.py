"""A long comparison before it is read: what it costs, and what samples show."""

from collections.abc import Sequence

from msgspec.structs import replace

from tb_ckpt_plugin import words
from tb_ckpt_plugin.analysis.compare import comparison
from tb_ckpt_plugin.analysis.compare.rows import Row
from tb_ckpt_plugin.analysis.tensor.differences import Tolerance, combined
from tb_ckpt_plugin.analysis.tensor.quick_look import SamplingScanner
from tb_ckpt_plugin.scan import planning
from tb_ckpt_plugin.scan.scanning import Scanner


def unread_bytes(
    rows: Sequence[Row], tolerance: Tolerance, scanner: Scanner, *, overlap: bool
) -> int:
    measures = (comparison.measure_of(row, tolerance, overlap=overlap) for row in rows)
    return planning.unread_bytes([[measure] for measure in measures if measure], scanner)


def sampled_rows(
    rows: Sequence[Row], tolerance: Tolerance, scanner: Scanner, max_rel: float | None
) -> list[Row]:
    """A row that was only sampled stays without a status, so nothing can take it for identical."""
    shown, sampling = list(rows), SamplingScanner(scanner, 2 * len(rows))
    readable = [i for i, r in enumerate(rows) if r.a and r.b and not (r.a.problem or r.b.problem)]
    measured = comparison.measure(
        [rows[i] for i in readable], tolerance, sampling, overlap=False, max_rel=max_rel
    )
    for place, row in measured:
        position, found = readable[place], row.difference
        is_sample = found and found.size < row.pair.tensors()[0].size
        shown[position] = replace(rows[position], sample=found) if is_sample else row
    return shown


def summary(rows: Sequence[Row]) -> str | None:
    """What can be said so far, or None if no row is sampled."""
    samples = [row.sample for row in rows if row.sample]
    if not samples:
        return None
    changed = sum(sample.beyond > 0 for sample in samples)
    changed += sum(row.status == "changed" for row in rows)
    seen = "No change has been seen, but what was not read may differ."
    if changed:
        relative = combined([*samples, *(row.difference for row in rows if row.difference)]).rel_l2
        size = f"; the whole differs by about {words.percent(relative)}" if relative else ""
        seen = f"At least {changed:,} changed{size}."
    if faulty := sum(sample.a_has_non_finite or sample.b_has_non_finite for sample in samples):
        seen += f" NaN or Inf is in {words.count(faulty, 'sample')}."
    return f"Quick look: {len(samples):,} of {words.count(len(rows), 'variable')} sampled. {seen}"
