"""How do two checkpoints differ, as the command and the API ask it?"""

from functools import partial
from typing import NamedTuple

from tb_ckpt_plugin.analysis.compare.comparison import Comparison
from tb_ckpt_plugin.collector import collector_paused
from tb_ckpt_plugin.derived import reparametrized, source
from tb_ckpt_plugin.model.checkpoint import Checkpoint
from tb_ckpt_plugin.questions import compare, spectra, whole_model
from tb_ckpt_plugin.questions.derive import kind_of
from tb_ckpt_plugin.questions.spectra import ChangeSpectra
from tb_ckpt_plugin.questions.whole_model import WholeModel
from tb_ckpt_plugin.scan.scanning import Scanner
from tb_ckpt_plugin.workspace.paths import run_with_events

_HINTS = {
    "adapter": "is an adapter, compared as stored; --merge merges it.",
    "quantized": "is quantised, and compared as stored; --dequantize unpacks it.",
}


class DiffRequest(compare.CompareRequest, frozen=True):
    spectra: bool = False
    layers: bool = False


class Diff(NamedTuple):
    #: The two sides as they were compared.
    a: Checkpoint
    b: Checkpoint
    result: Comparison
    ranks: ChangeSpectra | None
    #: The change by layer and, where a side is quantised, the noise.
    layers: list[WholeModel]

    def notes(self) -> list[str]:
        """What was done to each side, or the flag that would make an odd one comparable."""
        notes = []
        for label, side, other in (("A", self.a, self.b), ("B", self.b, self.a)):
            if done := source.notes(side):
                notes += [f"{label}: {note}" for note in done]
            elif (kind := kind_of(side)) and kind in _HINTS and kind != kind_of(other):
                notes.append(f"{label} {_HINTS[kind]}")
        return notes


@collector_paused()
def diff(a: Checkpoint, b: Checkpoint, request: DiffRequest, scanner: Scanner) -> Diff:
    if request.infer:
        # A pruned or normalised layer is compared as its weight, unless its tensors are named.
        named = [text for rule in (*request.pairs, *request.renames) for text in rule]
        a, b = reparametrized.in_one_form(a, b, [*named, *request.include, *request.exclude])
    runs = run_with_events(a), run_with_events(b)
    ranks = None
    if request.spectra:
        cost = partial(spectra.cost, tolerance=request.tolerance, scanner=scanner)
        result = compare.compare(a, b, request, scanner.within(0, 0.1), runs=runs, besides=cost)
        ranks = spectra.of_change(result, scanner.within(0.1, 1))
    else:
        result = compare.compare(a, b, request, scanner, runs=runs)
    figures: list[str] = []
    if request.layers:
        figures = ["rank_90" if ranks else "rel_l2"] + ["snr"] * whole_model.has_noise(result)
    measured = (
        whole_model.of_change(result, f, scanner.within(1, 1), consent=True) for f in figures
    )
    return Diff(a, b, result, ranks, [each.describe() for each in measured])
