from tb_ckpt_plugin.analysis.tensor.differences import Differ
from tb_ckpt_plugin.analysis.tensor.samples import sampled
from tb_ckpt_plugin.model.views import Permuted
from tb_ckpt_plugin.scan.scanning import Scanner
from tests.support.bundles import normal, opened


def test_a_sample_takes_the_same_few_blocks_of_both_sides(tmp_path, local_reads):
    values = normal(1500, 700)
    a, b, t, bias = (
        v.tensor
        for v in opened(tmp_path / "c", {"a": values, "b": 2 * values, "t": values.T, "z": [1.0]})
    )
    local_reads.clear()
    found = Scanner().one(Differ(*sampled([a, b], 8000, 4)))
    assert (found.rel_l2, found.changed) == (1, found.size)
    assert 4000 <= found.size <= 8000
    assert (len(local_reads), sum(local_reads)) == (8, 8 * found.size)
    assert not Scanner().one(Differ(*sampled([a, Permuted(t, (1, 0))]))).changed
    assert sampled([a])[0].identity() == sampled([a, b])[0].identity() != a.identity()
    assert sampled([bias]) == [bias]
