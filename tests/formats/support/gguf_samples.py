"""GGUF files, written by the `gguf` package."""

import gguf
import numpy as np
from safetensors.numpy import save_file

from tb_ckpt_plugin import open_checkpoint

SOME_TYPES = [gguf.GGMLQuantizationType[name] for name in ("Q8_0", "Q4_K", "IQ2_XS")]


def add_settings(writer):
    writer.add_head_count(2)
    writer.add_token_list([f"token {n}" for n in range(20)])
    writer.add_token_scores([n / 2 for n in range(20)])
    writer.add_array("nested", [[n] for n in range(20)])


def write(path, tensors, architecture="llama", metadata=lambda writer: None, **options):
    """A tensor is an array, or its stored bytes with their type."""
    writer = gguf.GGUFWriter(path, architecture, **options)
    metadata(writer)
    for name, tensor in tensors.items():
        values, kind = tensor if isinstance(tensor, tuple) else (tensor, None)
        writer.add_tensor(name, values, raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def random_blocks(kind, rows=(3,), blocks=2):
    """Any bytes decode, so this covers the types that the package cannot quantise to."""
    shape = (*rows, blocks * gguf.GGML_QUANT_SIZES[kind][1])
    return np.random.default_rng(kind.value).integers(0, 256, shape, np.uint8), kind


def values_in(*paths):
    """What the package's own reader makes of the files."""
    with np.errstate(all="ignore"):
        return {
            tensor.name: gguf.quants.dequantize(tensor.data, tensor.tensor_type)
            if tensor.data.dtype == np.uint8
            else np.array(tensor.data)
            for path in paths
            for tensor in gguf.GGUFReader(path).tensors
        }


def converted(folder, architecture, kind):
    """A Hugging Face model, and what llama.cpp's converter makes of it."""
    shapes = {"model.embed_tokens": (9, 64), "model.norm": (64,), "lm_head": (9, 64)}
    for layer in range(2):
        own = {f"self_attn.{n}_proj": (64 if n in "qo" else 32, 64) for n in "qkvo"}
        own |= {f"mlp.{name}_proj": (64, 64) for name in ("gate", "up", "down")}
        own |= {"input_layernorm": (64,), "post_attention_layernorm": (64,)}
        shapes |= {f"model.layers.{layer}.{name}": shape for name, shape in own.items()}
    shapes = {f"{name}.weight": shape for name, shape in shapes.items()}
    shapes["model.layers.0.self_attn.q_proj.bias"] = (64,)
    chance = np.random.default_rng(0)
    model = {name: chance.normal(size=shape).astype(np.float32) for name, shape in shapes.items()}
    save_file(model, folder / "model.safetensors")

    names, tensors = gguf.get_tensor_name_map(architecture, 2), {}
    for name, values in model.items():
        if architecture == gguf.MODEL_ARCH.LLAMA and ("q_proj" in name or "k_proj" in name):
            by_head = values.reshape(len(values) // 16, 2, 8, *values.shape[1:])
            values = by_head.swapaxes(1, 2).reshape(values.shape)
        tensor = (gguf.quantize(values, kind), kind) if values.ndim == 2 else values
        tensors[names.get_name(name, (".weight", ".bias"))] = tensor

    def metadata(writer):
        writer.add_head_count(4)
        writer.add_head_count_kv(2)

    name = gguf.MODEL_ARCH_NAMES[architecture]
    write(folder / "converted.gguf", tensors, name, metadata)
    return open_checkpoint(folder / "model.safetensors"), open_checkpoint(folder / "converted.gguf")
