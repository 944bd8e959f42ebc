import json
import pickle
import re
from functools import partial

import numpy as np
import pytest

from tb_ckpt_plugin import CheckpointError, compare, open_checkpoint
from tests.support import derived as made
from tests.support.derived import SAMPLES, normal, save

PACKED_HERE = {
    "gptq": made.gptq,
    "gptq 2 bits": partial(made.gptq, bits=2),
    "gptq 3 bits, shuffled": partial(made.gptq, bits=3, shuffled=True),
    "gptq v2 8 bits": partial(made.gptq, bits=8, version="gptq_v2"),
    "awq": made.awq,
    "block fp8": made.block_fp8,
    "mlx": made.mlx,
    "mlx 6 bits": partial(made.mlx, bits=6),
    "fbgemm": partial(made.scaled_fp8, "fbgemm_fp8", (6, 1), input_scale_ub=normal(1)),
    "modelopt fp8": partial(made.scaled_fp8, "modelopt", (), input_scale=normal()),
    "fp8 without a config": partial(made.scaled_fp8, None, ()),
    "modelopt": made.modelopt_nvfp4,
    "mxfp4 experts": made.mxfp4_experts,
}


@pytest.mark.parametrize(
    "name",
    [
        *("bnb-nf4", "bnb-fp4", "bnb-int8"),
        *("ct-fp8-dynamic", "ct-w4a16", "ct-w4a16-asym", "ct-nvfp4a16", "ct-mxfp4a16"),
        *("ct-w8a8", "ct-w8a16", "ct-mxfp8a16"),
        *("mlx-affine", "mlx-mxfp4", "mlx-nvfp4", "mlx-mxfp8", "masked"),
    ],
)
def test_a_librarys_own_file_gives_its_values(name, assert_reads):
    [variable] = open_checkpoint(SAMPLES / name / "model.safetensors").dequantized()
    # compressed-tensors unpacks its 4-bit floats to bfloat16.
    tolerance = 2**-7 if "fp4a16" in name else 1e-6
    assert_reads(variable, np.load(SAMPLES / name / "expected.npz")[variable.name], tolerance)


@pytest.mark.parametrize("scheme", PACKED_HERE)
def test_a_scheme_gives_the_weight_that_was_packed(scheme, tmp_path, assert_reads):
    tensors, config, weight = PACKED_HERE[scheme]()
    plain = open_checkpoint(
        save(tmp_path, {**tensors, "norm_scales": normal(4)}, config)
    ).dequantized()
    assert [variable.name for variable in plain] == ["fc.weight", "norm_scales"]
    assert set(plain["fc.weight"].made_of) == set(tensors)
    assert plain.derivation[0].startswith("Dequantised 1 weight from")
    assert_reads(pickle.loads(pickle.dumps(plain))["fc.weight"], weight)


@pytest.mark.parametrize("scheme", [made.gptq, made.awq, made.block_fp8, made.mlx])
def test_a_large_weight_is_read_a_window_at_a_time(scheme, tmp_path, local_reads):
    tensors, config, weight = scheme(1024, 2112)
    plain = open_checkpoint(save(tmp_path / "packed", tensors, config)).dequantized()
    local_reads.clear()
    np.testing.assert_allclose(plain["fc.weight"][512:520, 64:96], weight[512:520, 64:96], 0, 1e-5)
    stored = tensors.get("fc.qweight", tensors.get("fc.weight"))
    assert sum(local_reads) < stored.nbytes / 10
    assert plain["fc.weight"].tensor.bytes_to_read((range(512, 520), range(64, 96))) < 2500
    expected = open_checkpoint(save(tmp_path / "plain", {"fc.weight": weight.astype("f")}))
    assert compare(expected, plain).rows[0].rel_l2 < 1e-6
    np.testing.assert_allclose(plain["fc.weight"][...], weight, 0, 1e-5)


def test_the_config_is_part_of_the_identity(tmp_path, tb_ckpt):
    tensors, config, weight = made.gptq()
    first = open_checkpoint(save(tmp_path, tensors, config)).dequantized()
    assert first.version != open_checkpoint(tmp_path).version
    before = tb_ckpt("show", tmp_path, "fc.weight", "--dequantize")[1]
    config["quantization_config"]["checkpoint_format"] = "gptq_v2"
    (tmp_path / "config.json").write_text(json.dumps(config))
    second = open_checkpoint(tmp_path).dequantized()
    assert second.version != first.version
    assert second["fc.weight"].tensor.identity() != first["fc.weight"].tensor.identity()
    assert not np.allclose(second["fc.weight"][...], weight)
    assert tb_ckpt("show", tmp_path, "fc.weight", "--dequantize")[1].split("\n")[2] not in before


@pytest.mark.parametrize(
    ("scheme", "options", "cause"),
    [
        (made.gptq, {"quant_method": "hqq"}, "quant_method = 'hqq'"),
        (made.gptq, {"checkpoint_format": "marlin"}, "checkpoint_format = 'marlin'"),
        (made.gptq, {"quant_method": "awq"}, "fc.qweight int32"),
        (made.gptq, {"quant_method": "fp8"}, "is not of fp8"),
        (made.gptq, None, "needs the config.json"),
        (made.awq, {"version": "gemv"}, "version = 'gemv'"),
        (made.block_fp8, {"weight_block_size": [128, 128]}, "fit no one block size"),
        (
            partial(made.scaled_fp8, "modelopt", (), pre_quant_scale=normal(48)),
            {},
            "pre_quant_scale",
        ),
    ],
)
def test_what_is_not_understood_is_refused_by_name(scheme, options, cause, tmp_path):
    tensors, config, _ = scheme()
    config = (
        None
        if options is None
        else {"quantization_config": config["quantization_config"] | options}
    )
    with pytest.raises(CheckpointError, match=cause):
        open_checkpoint(save(tmp_path, tensors, config)).dequantized()


def test_damage_is_confined_to_its_layer(tmp_path):
    tensors, config, weight = made.gptq()
    lacking = {k.replace("fc", "lost"): v for k, v in tensors.items() if k != "fc.scales"}
    astray = {k.replace("fc", "astray"): v + 9 * (k == "fc.g_idx") for k, v in tensors.items()}
    plain = open_checkpoint(save(tmp_path, tensors | lacking | astray, config)).dequantized()
    np.testing.assert_allclose(plain["fc.weight"][...], weight, 0, 1e-5)
    for name, cause in (("lost.weight", "lacks lost.scales"), ("astray.weight", "g_idx")):
        with pytest.raises(CheckpointError, match=cause):
            plain[name][...]


def test_codes_whose_scales_are_lost_or_unknown_never_pass_for_values(tmp_path):
    tensors, config, _ = made.scaled_fp8("fbgemm_fp8", (6, 1))
    codes, mask = tensors["fc.weight"], np.ones((4, 4), "u1")
    odd = {
        "lost.weight": codes,
        "moe.up_proj": codes,
        "moe.up_proj_scale": normal(6),
        "a.bias": mask,
    }
    plain = open_checkpoint(save(tmp_path / "some", tensors | odd, config)).dequantized()
    assert {v.name for v in plain if v.problem} == {"lost.weight", "moe.up_proj"}
    assert "2 other weights could not be dequantised." in plain.derivation
    with pytest.raises(CheckpointError, match=r"fc\.weight needs the config"):
        open_checkpoint(
            save(tmp_path / "all", {"fc.weight": codes, "fc.scale_weight": normal()})
        ).dequantized()
    assert (
        open_checkpoint(save(tmp_path / "cast", {"fc.weight": codes})).dequantized().derivation
        == []
    )


def test_autogptq_keeps_its_scheme_in_a_file_of_its_own(tmp_path, assert_reads):
    tensors, _, weight = made.gptq(version="gptq_v2")
    options = {"bits": 4, "group_size": 32, "checkpoint_format": "gptq_v2"}
    save(tmp_path, tensors, options, "gptq_model-4bit-32g", "quantize_config")
    (tmp_path / "config.json").write_text('{"model_type": "llama"}')
    assert_reads(open_checkpoint(tmp_path).dequantized()["fc.weight"], weight)


def test_packed_values_in_an_unknown_layout_are_refused(tmp_path):
    config = {"quantization_config": {"quant_method": "mxfp4"}}
    with pytest.raises(CheckpointError, match=r"fc\.codes is not of mxfp4"):
        open_checkpoint(save(tmp_path, {"fc.codes": np.ones((2, 2), "u1")}, config)).dequantized()


def test_a_plain_model_is_left_as_it_is(tmp_path):
    tensors = {"a.scales": normal(3), "a.weight": normal(3, 3), "a.weight_scale": normal(3)}
    plain = open_checkpoint(save(tmp_path, tensors, {"model_type": "x"})).dequantized()
    assert (plain.derivation, sorted(v.name for v in plain)) == ([], sorted(tensors))


def test_the_commands_count_unpacked_and_give_the_error_in_decibels(tmp_path, tb_ckpt):
    tensors, config, weight = made.gptq()
    packed = save(tmp_path / "packed", tensors, config)
    plain = save(tmp_path / "plain", {"fc.weight": (weight / 1.1).astype("float16")})
    assert tb_ckpt("ls", packed, "--json")[1]["parameters"]["count"] is None
    assert tb_ckpt("ls", packed, "--json", "--dequantize")[1]["parameters"]["count"] == weight.size
    [listed] = tb_ckpt("ls", packed, "--json", "--dequantize")[1]["variables"]
    assert sorted(listed["made_of"]) == sorted(tensors)
    assert "from qweight, qzeros, scales, g_idx" in tb_ckpt("ls", packed, "--dequantize")[1]
    assert "B is quantised, and compared as stored" in tb_ckpt("diff", plain, packed)[1]
    status, text = tb_ckpt("diff", plain, packed, "--dequantize")
    assert status == 1
    assert all(part in text for part in ("B: Dequantised 1 weight from GPTQ.", "10 %", "20.0 dB"))
    assert "cast" not in text
    layers = tb_ckpt("diff", plain, packed, "--dequantize", "--layers")[1]
    assert re.search(r"in per cent\n.*\nfc\S* +10\n\nSNR in dB\n.*\nfc\S* +20\n", layers)
