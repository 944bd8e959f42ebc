"""The tokens that name a matrix's rows, from a file beside the checkpoint or in its run."""

import os
import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

from tb_ckpt_plugin import limits
from tb_ckpt_plugin.errors import CheckpointError, Damaged
from tb_ckpt_plugin.formats.containers import documents
from tb_ckpt_plugin.formats.containers.members import Member
from tb_ckpt_plugin.model.checkpoint import Checkpoint
from tb_ckpt_plugin.model.variable import Variable
from tb_ckpt_plugin.storage import files
from tb_ckpt_plugin.storage.files import File

Tokens = dict[int, str]
_OF_TOKENS = re.compile(r"emb|wte|token|vocab|lm_head|^shared|^output|predictions", re.IGNORECASE)
_OF_POSITIONS = re.compile(r"(?<![a-z])(?:pos(?:ition(?:al|s)?)?|wpe)(?![a-z])", re.IGNORECASE)
#: An embedding may be padded to a multiple of up to this, or by up to this share.
_PADDING, _PADDED_SHARE = 128, 0.05
#: As in `checkpoint-500/text_encoder/model.safetensors`, with a level to spare.
_DEEPEST_IN_RUN = 4


class Vocabulary(NamedTuple):
    file: str
    tokens: Tokens


def is_positional(name: str) -> bool:
    return _OF_POSITIONS.search(name) is not None


def find(
    checkpoint: Checkpoint, variable: Variable, count: int
) -> tuple[Vocabulary | None, list[str]]:
    """The vocabulary for an axis of `count` rows, and why any candidate could not be used."""
    problems: list[str] = []
    for folder in _folders(checkpoint):
        for name, read in _READERS.items():
            try:
                file = files.look_up(files.join(folder, name))
                tokens = read(file, variable) if file else {}
            except CheckpointError as error:
                problems.append(str(error))
                continue
            is_declared = read is _projected
            if tokens and _fits(max(tokens) + 1, variable, count, is_declared=is_declared):
                valid = {row: documents.valid_text(token) for row, token in tokens.items()}
                return Vocabulary(name, valid), problems
    return None, problems


def _folders(checkpoint: Checkpoint) -> list[str]:
    """From its own folder up to that of its run, where a Trainer leaves the tokenizer."""
    if not (members := checkpoint.source.files):
        return []
    is_folder = members[0].path.startswith(files.join(checkpoint.path, ""))
    found, path = [checkpoint.path] if is_folder else [], checkpoint.path
    # A checkpoint's name begins with what it is called in its run's folder.
    for _ in range(_DEEPEST_IN_RUN):
        path, name = files.split(path)
        found.append(path)
        if name == checkpoint.name.partition("/")[0]:
            return found
    return found[:1]


def _fits(tokens: int, variable: Variable, count: int, *, is_declared: bool) -> bool:
    """A layer's width may equal the number of tokens by chance, above all if that is round."""
    if is_declared or (_OF_TOKENS.search(variable.name) and not is_positional(variable.name)):
        is_padded = 0 <= count - tokens < _PADDING and count == max(variable.shape)
        is_near = abs(count - tokens) <= _PADDED_SHARE * tokens
        return count == tokens or ((is_padded or is_near) and tokens not in variable.shape)
    return count == tokens and count % 32 != 0


def _text(file: File) -> str:
    return Member.whole(file).read(limits.VOCABULARY_BYTES).decode("utf-8-sig", "replace")


def _lines(file: File) -> list[str]:
    # A token may be a character at which `splitlines` would split.
    return _text(file).replace("\r\n", "\n").removesuffix("\n").split("\n")


def _json(file: File) -> dict[str, Any]:
    return documents.parse_object(Member.whole(file).read(limits.VOCABULARY_BYTES), file.path)


def _by_id(ids: Mapping[str, Any]) -> Tokens:
    return {row: token for token, row in ids.items() if isinstance(row, int) and row >= 0}


def _added(file: File) -> Tokens:
    added = files.look_up(files.join(files.split(file.path)[0], "added_tokens.json"))
    return _by_id(_json(added)) if added else {}


def _tokenizer(file: File, variable: Variable) -> Tokens:
    document = _json(file)
    try:
        vocabulary = document["model"]["vocab"]
        if isinstance(vocabulary, list):  # Unigram lists each token with its score.
            vocabulary = {str(entry[0]): row for row, entry in enumerate(vocabulary)}
        added = {str(each["content"]): each["id"] for each in document.get("added_tokens") or ()}
        return _by_id(vocabulary) | _by_id(added)
    except (LookupError, TypeError, AttributeError):
        raise Damaged(f"{file.path} is not a tokenizer of Hugging Face's") from None


def _metadata(file: File, variable: Variable) -> Tokens:
    """The Projector's rule: several columns have a header, and one has none."""
    lines = _lines(file)
    return dict(enumerate(line.partition("\t")[0] for line in lines["\t" in lines[0] :]))


def _projected(file: File, variable: Variable) -> Tokens:
    folder = files.split(file.path)[0]
    for name, path in _embeddings(file):
        if name.removesuffix(":0") in (variable.key, variable.name):
            if not (inside := _within(folder, path)):
                raise Damaged(f"{file.name} names {path}, which is outside the checkpoint's folder")
            if not (metadata := files.look_up(inside)):
                raise Damaged(f"{file.name} names {path}, which does not exist")
            return _metadata(metadata, variable)
    return {}


def _embeddings(file: File) -> Iterator[tuple[str, str]]:
    from google.protobuf import text_format
    from tensorboard.plugins.projector.projector_config_pb2 import ProjectorConfig

    try:
        config = text_format.Parse(_text(file), ProjectorConfig(), allow_unknown_field=True)
    except (text_format.ParseError, RecursionError) as error:
        raise Damaged(f"{file.path} is malformed: {error}") from None
    return ((e.tensor_name, e.metadata_path) for e in config.embeddings if e.metadata_path)


def _within(folder: str, path: str) -> str | None:
    if files.is_remote(path) or ".." in re.split(r"[/\\]", path) or "\0" in path:
        return None
    joined = files.join(folder, path)
    real: Callable[[str], str] = str if files.is_remote(folder) else os.path.realpath
    return joined if real(joined).startswith(files.join(real(folder), "")) else None


_READERS: dict[str, Callable[[File, Variable], Tokens]] = {
    "projector_config.pbtxt": _projected,
    "tokenizer.json": _tokenizer,
    "vocab.txt": lambda file, _: dict(enumerate(_lines(file))) | _added(file),
    "vocab.json": lambda file, _: _by_id(_json(file)) | _added(file),
    "metadata.tsv": _metadata,
}
