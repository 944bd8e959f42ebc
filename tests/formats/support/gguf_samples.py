"""GGUF files, written by the `gguf` package."""

import gguf
import numpy as np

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
