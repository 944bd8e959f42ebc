import numpy as np
import pytest

from tb_ckpt_plugin import CheckpointError, compare, open_checkpoint
from tb_ckpt_plugin.derived.scopes import copies
from tests.support.derived import normal, save

MODEL = {"fc1.weight": normal(4, 4), "fc1.bias": normal(4), "fc2.weight": normal(4, 4, seed=1)}


def under(*prefixes):
    """The model under each prefix, a tenth larger each time."""
    return {p + name: w * 1.1**n for n, p in enumerate(prefixes) for name, w in MODEL.items()}


@pytest.mark.parametrize(
    ("prefixes", "expected"),
    [
        (("", "ema/"), [("ema", "")]),
        (("", "current_model_state/"), [("current_model_state", "")]),
        (("model.", "model_ema.module."), [("model_ema.module", "model")]),
        (("net.student.", "net.teacher."), [("net.teacher", "net.student")]),
        (("actor.", "critic.", "critic_target."), [("critic_target", "critic")]),
        (("layers.0.", "layers.1."), []),
        (("encoder.", "decoder."), []),
        (("source_encoder.", "target_encoder."), []),
        (("", "schema."), []),
        (("ema.",), []),
    ],
)
def test_copies_are_recognised_and_counted_once(prefixes, expected, tmp_path, tb_ckpt):
    checkpoint = open_checkpoint(save(tmp_path, under(*prefixes)))
    assert [(copy.name, copy.of) for copy in copies(checkpoint.variables)] == expected
    listing = tb_ckpt("ls", tmp_path, "--json")[1]
    assert listing["parameters"]["count"] == 36 * (len(prefixes) - len(expected))
    assert listing["totals"]["weight"]["elements"] == 36 * len(prefixes)


def test_a_scope_is_a_model_of_its_own(tmp_path, tb_ckpt):
    both = open_checkpoint(save(tmp_path, under("", "ema/") | {"callbacks/best": normal(1)}))
    model, average = both.scope(""), both.scope("ema")
    assert len({both.version, model.version, average.version}) == 3
    np.testing.assert_array_equal(average.scope("fc1")["bias"][...], 1.1 * MODEL["fc1.bias"])
    assert [row.rel_l2 for row in compare(model, average).rows] == pytest.approx([0.1] * 3, 1e-5)
    status, text = tb_ckpt("diff", tmp_path, tmp_path, "--scope-b", "ema")
    assert (status, "All 3 weights changed" in text) == (1, True)
    with pytest.raises(CheckpointError, match="no scope 'emaa'; did you mean 'ema'"):
        both.scope("emaa")
