"""What llama.cpp's conversion did to a Hugging Face model, so that the two can be compared."""

import re
from collections.abc import Mapping
from typing import Any

from tb_ckpt_plugin.model.variable import Original, Variable

#: The converter interleaves the two halves of each head of Q and K for these architectures.
_PERMUTED = ("llama", "granite", "minicpm", "olmo")
#: Their Hugging Face models have Llama's names too, and keep the order of their rows.
_UNPERMUTED = ("qwen2", "qwen3")
_OUTSIDE_LAYERS = {
    "token_embd": "model.embed_tokens",
    "output_norm": "model.norm",
    "output": "lm_head",
}
_IN_LAYERS = {
    "attn_norm": "input_layernorm",
    "attn_q": "self_attn.q_proj",
    "attn_k": "self_attn.k_proj",
    "attn_v": "self_attn.v_proj",
    "attn_output": "self_attn.o_proj",
    "attn_q_norm": "self_attn.q_norm",
    "attn_k_norm": "self_attn.k_norm",
    "ffn_norm": "post_attention_layernorm",
    "ffn_gate": "mlp.gate_proj",
    "ffn_up": "mlp.up_proj",
    "ffn_down": "mlp.down_proj",
}
_NAME = re.compile(r"(?:blk\.(\d+)\.)?(\w+)\.(weight|bias)")
_REASON = "renamed by llama.cpp"


def original(variable: Variable, metadata: Mapping[str, Any]) -> Original | None:
    architecture, parts = metadata.get("general.architecture"), _NAME.fullmatch(variable.name)
    if architecture not in _PERMUTED + _UNPERMUTED or parts is None:
        return None
    layer, module, leaf = parts.groups()
    if module not in (_IN_LAYERS if layer else _OUTSIDE_LAYERS):
        return None
    scope = f"model.layers.{layer}.{_IN_LAYERS[module]}" if layer else _OUTSIDE_LAYERS[module]
    if architecture in _UNPERMUTED or module not in ("attn_q", "attn_k"):
        return Original(f"{scope}.{leaf}", _REASON)
    heads = metadata.get(f"{architecture}.attention.head_count")
    if module == "attn_k":
        heads = metadata.get(f"{architecture}.attention.head_count_kv", heads)
    if type(heads) is not int or heads < 1 or not variable.size or not variable.shape:
        return None
    return None if variable.shape[0] % (2 * heads) else Original(f"{scope}.{leaf}", _REASON, heads)
