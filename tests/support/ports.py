"""One set of weights, named and laid out as different frameworks store it."""

import zlib

import numpy as np


def weight(name, *shape):
    """Random values that depend on the name."""
    return np.random.default_rng(zlib.crc32(name.encode())).normal(size=shape).astype("float32")


def trained(tensors, by=0.05):
    return {name: x + by * weight(f"{name} moved", *x.shape) for name, x in tensors.items()}


def keras_layers(*shapes):
    kernels = {f"fc{n}/kernel": weight(f"k{n}", *shape) for n, shape in enumerate(shapes)}
    return kernels | {f"fc{n}/bias": weight(f"b{n}", shape[-1]) for n, shape in enumerate(shapes)}


def to_torch(tensors, forgotten=()):
    ported = {}
    for name, x in tensors.items():
        if name.endswith("kernel") and name.partition("/")[0] not in forgotten:
            x = x.transpose(x.ndim - 1, x.ndim - 2, *range(x.ndim - 2))
        ported[name.replace("/", ".").replace("kernel", "weight")] = x
    return ported


def attention(scope="attn", width=16, key_width=16):
    """With a Linear layer for each projection."""
    widths = {"q": width, "k": key_width, "v": key_width, "o": width}
    return {
        f"{scope}.{letter}_proj.{leaf}": weight(scope + letter + leaf, rows, *columns)
        for letter, rows in widths.items()
        for leaf, columns in (("weight", [width]), ("bias", []))
    }


def with_heads(tensors, heads, scope="attn", output="attention_output"):
    """As Keras and Flax store it."""
    found = {}
    for name, x in tensors.items():
        _, module, leaf = name.rsplit(".", 2)
        role = {"q": "query", "k": "key", "v": "value", "o": output}[module[0]]
        if leaf == "bias":
            found[f"{scope}/{role}/bias"] = x if role == output else x.reshape(heads, -1)
        else:
            shape = (heads, -1, len(x)) if role == output else (x.shape[1], heads, -1)
            found[f"{scope}/{role}/kernel"] = x.T.reshape(shape)
    return found


def fused(tensors, name, order="qkv", groups=1, scope="attn"):
    """`name` has `{}` for the leaf. With `groups`, that many heads come one after another."""
    found = {
        key: x for key, x in tensors.items() if key.split(".")[-2][:2] not in ("q_", "k_", "v_")
    }
    for leaf in ("weight", "bias"):
        parts = [tensors[f"{scope}.{letter}_proj.{leaf}"] for letter in order]
        by_head = [x.reshape(groups, -1, *x.shape[1:]) for x in parts]
        joined = np.concatenate(by_head, axis=1).reshape(-1, *parts[0].shape[1:])
        found[f"{scope}.{name.format(leaf)}"] = joined
    return found
