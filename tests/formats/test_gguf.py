import gguf
import ml_dtypes
import numpy as np
import pytest
from gguf import GGMLQuantizationType as Type

from tb_ckpt_plugin import CheckpointError, compare, find_runs, limits, open_checkpoint
from tb_ckpt_plugin.formats.gguf import types
from tests.formats.support.gguf_samples import converted, random_blocks, values_in, write
from tests.formats.support.samples import LARGE, settle

DECODED = [kind for kind in gguf.quants._type_traits if kind != Type.BF16]


def test_the_table_of_types_is_the_packages():
    sizes = gguf.GGML_QUANT_SIZES
    known = {kind.value: (kind.name, *sizes[kind]) for kind in DECODED}
    assert known.items() <= types.QUANTISED.items()


@pytest.mark.parametrize("kind", DECODED, ids=lambda kind: kind.name)
def test_every_type_decodes_whole_and_by_window(tmp_path, kind):
    stored, _ = tensor = random_blocks(kind, (2, 3), 3)
    write(path := tmp_path / "model.gguf", {"w": tensor})
    variable, expected = open_checkpoint(path)["w"], values_in(path)["w"]
    assert (variable.type_name, variable.nbytes) == (kind.name, stored.nbytes)
    for index in (..., np.s_[1, 1:, 35:90:3], np.s_[..., -1]):
        np.testing.assert_array_equal(variable[index], expected[index], strict=True)


def test_the_types_that_the_package_does_not_decode(tmp_path):
    one_bit = np.frombuffer(np.float16(0.5).tobytes() + b"\x05" + bytes(15), np.uint8)
    half = LARGE.astype(ml_dtypes.bfloat16)
    tensors = {"bit": (one_bit, Type.Q1_0), "half": (half.view(np.uint8), Type.BF16)}
    write(tmp_path / "model.gguf", tensors | {"internal": random_blocks(Type.Q8_K)})
    checkpoint = open_checkpoint(tmp_path)
    assert checkpoint["bit"][:4].tolist() == [0.5, -0.5, 0.5, -0.5]
    np.testing.assert_array_equal(checkpoint["half"][...], half, strict=True)
    assert (checkpoint["internal"].problem.code, checkpoint.problem()) == ("unsupported", None)


def test_a_big_endian_file_reads_the_same(tmp_path):
    write(tmp_path / "model.gguf", {"w": LARGE.copy()}, endianess=gguf.GGUFEndian.BIG)
    np.testing.assert_array_equal(open_checkpoint(tmp_path)["w"][...], LARGE)


def test_metadata_is_details_and_two_vocabularies_differ_there(tmp_path):
    def details(last_token):
        def metadata(writer):
            writer.add_layer_norm_rms_eps(1e-5)
            writer.add_array("nested", [[1, 2], [3]])
            writer.add_token_list([f"é{n}" for n in range(30_000)] + [last_token])
            writer.add_name("after")

        write(tmp_path / f"{last_token}.gguf", {"w": LARGE}, metadata=metadata)
        return open_checkpoint(tmp_path / f"{last_token}.gguf").details

    one, other = details("a"), details("b")
    assert (one["llama.attention.layer_norm_rms_epsilon"], one["general.name"]) == (
        "1e-05",
        "after",
    )
    assert one["tokenizer.ggml.tokens"].startswith("[é0, é1, ")
    assert "30,001 in all" in one["tokenizer.ggml.tokens"]
    assert [name for name in one if one[name] != other[name]] == ["tokenizer.ggml.tokens"]


def test_a_header_past_the_limit_is_refused(tmp_path, monkeypatch):
    write(tmp_path / "model.gguf", {}, metadata=lambda w: w.add_token_list(["token"] * 1000))
    monkeypatch.setattr(limits, "HEADER_BYTES", 4000)
    with pytest.raises(CheckpointError, match="over the limit"):
        open_checkpoint(tmp_path / "model.gguf")


def test_a_renamed_part_of_a_split_is_not_taken_for_the_whole(tmp_path):
    write(tmp_path / "m.gguf", {"a": LARGE, "b": LARGE}, split_max_tensors=1)
    (tmp_path / "m-00001-of-00002.gguf").rename(tmp_path / "model.gguf")
    settle(tmp_path)
    assert "1 of its split model's 2" in str(open_checkpoint(tmp_path / "model.gguf").problem())


def test_the_type_in_a_files_name_is_no_step(tmp_path):
    for name in ("tiny-Q4_0", "tiny-Q4_1", "tiny.q8_0", "tiny-step300-Q8_0"):
        write(tmp_path / f"{name}.gguf", {"w": LARGE})
    (run,) = find_runs(tmp_path).values()
    assert {c.name: c.step for c in run if c.step is not None} == {"tiny-step300-Q8_0.gguf": 300}
    assert len({checkpoint.series for checkpoint in run}) == 4


@pytest.mark.parametrize("architecture", [gguf.MODEL_ARCH.LLAMA, gguf.MODEL_ARCH.QWEN2])
@pytest.mark.parametrize("order", [1, -1])
def test_it_pairs_with_the_model_that_it_came_from(tmp_path, architecture, order):
    rows = compare(*converted(tmp_path, architecture, Type.F32)[::order]).rows
    assert [(row.status, row.inferred) for row in rows] == [("identical", True)] * 22
    permuted = sum("permutation" in row.reason for row in rows)
    assert permuted == (5 if architecture == gguf.MODEL_ARCH.LLAMA else 0)


def test_a_quantised_model_differs_from_its_original_by_rounding_alone(tmp_path):
    rows = compare(*converted(tmp_path, gguf.MODEL_ARCH.LLAMA, Type.Q8_0)).rows
    assert 0 < max(row.rel_l2 for row in rows) < 0.01
