"""A model cut into several files, usually with a JSON index that says which holds what."""

import re
import threading
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

import cachetools

from tb_ckpt_plugin import limits, words
from tb_ckpt_plugin.errors import Changed, CheckpointError, Damaged, Gone, Incomplete
from tb_ckpt_plugin.formats import recognition
from tb_ckpt_plugin.formats.base import Format
from tb_ckpt_plugin.formats.containers import documents
from tb_ckpt_plugin.formats.containers.members import Member
from tb_ckpt_plugin.formats.conventions import details, variables
from tb_ckpt_plugin.model import names
from tb_ckpt_plugin.model.source import CheckpointFiles, Parsed
from tb_ckpt_plugin.model.variable import Variable
from tb_ckpt_plugin.storage import files
from tb_ckpt_plugin.storage.files import File, Folder

_NUMBERED = re.compile(r"(.*)-(\d{5,6})-of-(\d{5,6})((?:\.\w+)*)", re.DOTALL)


def model_names(stems: str, suffixes: str) -> str:
    """A `Format.folder_model` for Hugging Face's names, such as `model.fp16-00001-of-00002.bin`."""
    return rf"(?:{stems})(?:\.(?:{suffixes}|fp16|bf16|index|json)|-\d+-of-\d+)+"


def sources(known: Format, groups: Iterable[tuple[File, ...]]) -> Iterator[CheckpointFiles]:
    for members in groups:
        is_folder_model = _is_folder_model(members[0].name)
        yield CheckpointFiles(known, members[0].path, members, is_folder_model)


class Index(NamedTuple):
    #: Shard name -> the keys that it should hold.
    keys: dict[str, list[str]]
    metadata: dict[str, object]


def read_index(file: File) -> Index:
    document = documents.read_object(Member.whole(file))
    weight_map = documents.object_at(document, "weight_map")
    limits.require(len(weight_map), limits.VARIABLES, f"{file.path}: the number of variables")
    keys = defaultdict(list)
    for key, held in weight_map.items():
        for shard in held if isinstance(held, list) else [held]:
            if not isinstance(shard, str):
                raise Damaged(f"{file.path} names no shard for {key!a}")
            keys[documents.valid_text(shard).removeprefix("./")].append(documents.valid_text(key))
    if not keys:
        raise Damaged(f"{file.path} has no weight_map")
    in_order = {shard: keys[shard] for shard in sorted(keys, key=names.natural)}
    return Index(in_order, documents.object_at(document, "metadata"))


@cachetools.cached(cachetools.LRUCache(recognition.REMEMBERED_FILES), lock=threading.Lock())
def _shard_names(index: File) -> tuple[str, ...]:
    try:
        return tuple(read_index(index).keys)
    except Damaged:
        return ()


def group(
    folder: Folder, found: Iterable[File], index_name: re.Pattern[str] | None = None
) -> Iterator[tuple[File, ...]]:
    """The files of each checkpoint among `found`, with its index first if it has one.

    The first group of `index_name` is the stem that the index shares with its shards.
    """
    loose = {file.name: file for file in found}
    matches = (index_name.fullmatch(n) for n in folder.names if index_name and n.endswith(".json"))
    indexes = [match for match in matches if match and not recognition.is_temporary(match[0])]
    for match in indexes:
        if not (index := folder.file(match[0])):
            continue
        listed = _only_set(loose, match[1]) if len(indexes) == 1 else ()
        with suppress(CheckpointError):
            listed = listed or _shard_names(index)
        # Shards are written first, so a half-written index takes those that share its stem.
        like = re.compile(rf"{re.escape(match[1])}(\.\w+)*(-\d+-of-\d+|_\d{{5}})\..*")
        listed = listed or tuple(filter(like.fullmatch, loose))
        listed += _unlisted(listed, [shard for shard in loose if like.fullmatch(shard)], folder)
        for shard in listed:
            loose.pop(shard, None)
        present = tuple(filter(None, map(folder.file, listed)))
        # A download of one format's weights often brings every format's index with it.
        if present or not any(map(_is_model_data, folder.names)):
            yield (index, *present)
    sets: dict[object, list[File]] = defaultdict(list)
    for name, file in loose.items():
        sets[_set_of(name) or name].append(file)
    yield from map(tuple, sets.values())


def _only_set(loose: Mapping[str, File], stem: str) -> tuple[str, ...]:
    """The shards of `stem`, if they are all there and nothing else could be in their index.
    This spares reading the index of every save, which in a bucket takes two requests each."""
    shards = [file for name, file in loose.items() if not name.startswith("optimizer")]
    sets = {_set_of(file.name) for file in shards}
    only = sets.pop() if len(sets) == 1 else None
    is_whole = only and only[0] == stem and not first_missing(shards, 1)
    return tuple(file.name for file in shards) if is_whole else ()


def _set_of(name: str) -> tuple[str, ...] | None:
    numbered = _NUMBERED.fullmatch(name)
    return numbered.group(1, 3, 4) if numbered else None


def _unlisted(listed: Sequence[str], alike: Sequence[str], folder: Folder) -> tuple[str, ...]:
    """Shards that an index should name: the rest of its set, or a set that has replaced it."""
    sets = {_set_of(name) for name in listed} - {None}
    if not any(name in folder for name in listed):
        stems = {each[::2] for each in sets if each}
        sets = {each for each in map(_set_of, alike) if each and each[::2] in stems}
    if len(sets) != 1:
        return ()
    return tuple(name for name in alike if _set_of(name) in sets and name not in listed)


def disagreements(members: Sequence[File]) -> Iterator[str]:
    """How the index of a readable checkpoint differs from its shards."""
    if not members[0].name.endswith(".json"):
        return
    listed, present = _shard_names(members[0]), [file.name for file in members[1:]]
    unlisted = [name for name in present if name not in listed]
    if present and unlisted == present:
        yield (
            f"its index names {words.count(len(listed), 'shard')} that do not exist, such as"
            f" {listed[0]}, so loaders will fail on it. The model is in {words.listed(present)}"
        )
    elif unlisted:
        yield f"its index omits the tensors in {words.listed(unlisted)}, so loaders will miss them"


def _is_folder_model(name: str) -> bool:
    return recognition.declared().folder_model.fullmatch(name) is not None


def has_folder_model(folder: Folder) -> bool:
    return any(map(_is_folder_model, folder.names))


def files_below(
    folder: Folder, name: str, choose: Callable[[Folder], tuple[File, ...]]
) -> tuple[File, ...]:
    """The files that `choose` takes from a subfolder, if there is one of that name."""
    try:
        return choose(files.list_subfolder(folder, name)) if name in folder.subfolders else ()
    except CheckpointError:  # The search goes on into the folder, and reports it.
        return ()


def _is_model_data(name: str) -> bool:
    return not name.endswith(".json") and _is_folder_model(name)


def first_missing(shards: Sequence[File], first_number: int) -> Incomplete | None:
    """The error for the first missing file of a set named like `model-00001-of-00003`."""
    numbered = _NUMBERED.fullmatch(shards[0].path)
    if numbered is None:
        return None
    stem, number, count, suffix = numbered.groups()
    first_number = min(first_number, int(number))
    present = {file.path for file in shards}
    for expected in range(first_number, first_number + int(count)):
        path = f"{stem}-{expected:0{len(number)}d}-of-{count}{suffix}"
        if path not in present:
            return Incomplete(f"{path} is missing")
    return None


def absence(index: File, shard: str) -> CheckpointError:
    if re.search(r"[/\\]", shard):
        return Damaged(f"{index.path} names the shard {shard!r}, which is not a file beside it")
    return Incomplete(f"{files.join(files.split(index.path)[0], shard)} is missing")


def read(members: Sequence[File], read_one: Callable[[File], Parsed]) -> Parsed:
    """All the shards as one checkpoint. If one is missing or damaged, the rest stay readable."""
    index = read_index(members[0]) if members[0].name.endswith(".json") else None
    shards = members[1:] if index else members
    if index and shards and not any(file.name in index.keys for file in shards):
        index = None  # It is left over from an earlier save, which these shards have replaced.
    if index is None and len(shards) == 1 and not first_missing(shards, 1):
        return read_one(shards[0])
    by_name = {file.name: file for file in shards}
    found: dict[str, Variable] = {}
    parts: list[Parsed] = []
    problems: list[CheckpointError | None] = [] if index else [first_missing(shards, 1)]
    lost: list[tuple[str, CheckpointError]] = []
    expected = dict(index.keys) if index else {}
    expected |= {name: [] for name in by_name if name not in expected}
    for name, keys in expected.items():
        try:
            if name not in by_name:
                raise absence(members[0], name)
            part = read_one(by_name[name])
        except (Changed, Gone):
            raise
        except CheckpointError as error:
            problems.append(error.with_traceback(None))
            lost += [(key, error) for key in keys]
            continue
        parts.append(part)
        problems.append(part.problem)
        held, promised = {variable.key for variable in part.variables}, set(keys)
        for variable in part.variables:
            if variable.key in found and index is None:
                problems.append(Damaged(f"{by_name[name].path} repeats {variable.key}"))
            elif variable.key not in found or variable.key in promised:
                found[variable.key] = variable
        for key in (key for key in keys if key not in held):
            lost.append((key, Damaged(f"{by_name[name].path} lacks {key}, which its index lists")))
            problems.append(lost[-1][1])
        limits.require(len(found), limits.VARIABLES, f"{members[0].path}: the number of variables")
    for key, reason in lost:
        found.setdefault(key, variables.unreadable(key, reason))
    return Parsed(
        list(found.values()),
        next((part.step for part in parts if part.step is not None), None),
        next((part.epoch for part in parts if part.epoch is not None), None),
        {"shards": str(len(expected))}
        | details.shown(index.metadata if index else {})
        | {name: value for part in parts for name, value in part.details.items()},
        next(filter(None, problems), None),
    )
