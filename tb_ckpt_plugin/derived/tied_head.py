"""Transformers does not save an output layer that shares its weight with the embedding."""

import re
from collections.abc import Iterable, Sequence

from tb_ckpt_plugin.derived.source import read_config
from tb_ckpt_plugin.formats.containers.documents import object_at
from tb_ckpt_plugin.model.variable import Variable
from tb_ckpt_plugin.storage.files import File

_HEAD = re.compile(
    r"(\w+\.)?(lm_head(\.decoder)?|proj_out|embed_out|predictions\.decoder|vocab_projector)\.weight"
)
_EMBEDDING = re.compile(r"(.*\.)?(embed_tokens|wte|word_embeddings|shared|embed_in)\.weight")


def is_head(name: str) -> bool:
    return _HEAD.fullmatch(name) is not None


def embedding(name: str, model: Iterable[Variable], configs: Sequence[File]) -> Variable | None:
    """The embedding that the head `name` is tied to, if the model's config leaves no doubt."""
    if not (configs and is_head(name)):
        return None
    config = read_config(configs[0])
    # A config omits the option if it has its default, which is to tie.
    holders = (config, object_at(config, "text_config"))
    if any(holder.get("tie_word_embeddings") is False for holder in holders):
        return None
    found = [v for v in model if _EMBEDDING.fullmatch(v.name) and not v.tied_to]
    return found[0] if len(found) == 1 else None
