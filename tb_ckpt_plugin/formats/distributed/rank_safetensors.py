"""The safetensors files that each rank writes, which hold local shapes under the full names."""

import re
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress

from tb_ckpt_plugin.errors import Changed, CheckpointError, Damaged, Gone, Incomplete
from tb_ckpt_plugin.formats import safetensors
from tb_ckpt_plugin.formats.containers import documents
from tb_ckpt_plugin.formats.conventions import variables
from tb_ckpt_plugin.formats.conventions.shards import read_index
from tb_ckpt_plugin.model import names, pieces, validation
from tb_ckpt_plugin.model.pieces import Piece
from tb_ckpt_plugin.model.source import Audit, Parsed
from tb_ckpt_plugin.model.tensor import Tensor, Unreadable
from tb_ckpt_plugin.storage import files
from tb_ckpt_plugin.storage.files import File

#: As `HuggingFaceStorageWriter` names them. It counts ranks from 1.
NAME = re.compile(r"shard-(\d{5})-model-(\d{5})-of-(\d{5})\.safetensors")
_ORIGINS = "DCP_SHARDING_INFO"
_CONSOLIDATED = "model.safetensors.index.json"


def read_pieces(file: File, offset: int = 0) -> tuple[dict[str, Piece], CheckpointError | None]:
    """Each key's piece in the safetensors that start at `offset`, and the file's problem."""
    header = safetensors.read_header(file, offset)
    text = header.metadata.get(_ORIGINS)
    if not isinstance(text, str):
        raise Damaged(f"{file.path} does not say where in each tensor its values belong")
    origins = documents.parse_object(text.encode(errors="replace"), file.path)
    found = {}
    for variable in header.variables:
        where = f"{file.path}: {variable.key}"
        origin = documents.object_at(origins, variable.key).get("saved_offsets")
        if not isinstance(origin, list) or len(origin) != len(variable.shape):
            raise variable.problem or Damaged(f"{where} has no place in the whole tensor")
        found[variable.key] = Piece(validation.checked_shape(origin, where), variable.tensor)
    return found, header.problem


def read(folder: str, shards: Sequence[File]) -> Parsed:
    """With no other metadata, a tensor is as large as its furthest piece shows it to be."""
    by_key: dict[str, list[Piece]] = defaultdict(list)
    problems: list[CheckpointError | None] = []
    ranks = {file: int(match[1]) for file in shards if (match := NAME.fullmatch(file.name))}
    last = max(ranks.values())
    absent = missing = _first_missing(folder, shards)
    lost_end = None
    for file, rank in ranks.items():
        try:
            found, problem = read_pieces(file)
        except (Changed, Gone):
            raise
        except CheckpointError as error:
            found, problem, absent = {}, error, absent or error
            lost_end = error if rank == last else lost_end
        problems.append(problem)
        for key, piece in found.items():
            by_key[key].append(piece)
    listed = [
        variables.flat(key, _joined(by_key[key], f"{folder}: {key}", absent, lost_end))
        for key in sorted(by_key, key=names.natural)
    ]
    note = f"{last} found; these files do not record how many there were"
    problem = next(filter(None, problems), None) or variables.first_damage(listed)
    # A rank writes no file for a part of the model that it has no values of. That is usual only
    # where whole tensors are dealt out to the ranks, and even then every rank and part has a file.
    numbers = [match.groups() for file in shards if (match := NAME.fullmatch(file.name))]
    has_every_part = len({part for _, part, _ in numbers}) >= int(numbers[0][2])
    has_every_rank = len(set(ranks.values())) == last
    if has_every_rank and has_every_part and all(len(found) == 1 for found in by_key.values()):
        missing = None
    return Parsed(listed, details={"ranks": note}, problem=problem or missing)


def audit(folder: str, shards: Sequence[File]) -> Audit:
    """Only the model that was consolidated from the files can show that no later rank is lost."""
    above, name = files.split(folder)
    index = files.look_up(files.join(above, _CONSOLIDATED)) if name == "sharded" else None
    whole = None
    with suppress(Damaged):  # The consolidated model reports that as its own problem.
        whole = read_index(index).metadata.get("total_size") if index else None
    if type(whole) is not int:
        return Audit(is_open_ended=True)
    if (held := sum(v.nbytes for v in read(folder, shards).variables)) < whole:
        lost = f"{folder} holds {held:,} of its model's {whole:,} bytes, so a rank is missing"
        return Audit(problem=Incomplete(lost))
    return Audit()


def _first_missing(folder: str, shards: Sequence[File]) -> CheckpointError | None:
    present = {file.name for file in shards}
    last, _, count = max(match.groups() for match in map(NAME.fullmatch, present) if match)
    expected = (
        f"shard-{rank:05d}-model-{part:05d}-of-{count}.safetensors"
        for rank in range(1, int(last) + 1)
        for part in range(1, int(count) + 1)
    )
    name = next((name for name in expected if name not in present), None)
    return Incomplete(f"{files.join(folder, name)} is missing") if name else None


def _joined(
    found: list[Piece], where: str, absent: CheckpointError | None, lost_end: CheckpointError | None
) -> Tensor:
    dtype = found[0].tensor.dtype
    ends = ([axis.stop for axis in piece.box] for piece in found)
    shape = validation.checked_shape(map(max, zip(*ends, strict=False)), where)
    if lost_end:  # The tensor may go on in the file that cannot be read.
        return Unreadable(shape, dtype, lost_end)
    try:
        distinct = {piece.origin: piece for piece in found if piece.tensor.size}
        return pieces.join(shape, dtype, distinct.values(), where, absent)
    except Damaged as error:
        causes = (piece.tensor.problem for piece in found)
        return Unreadable(shape, dtype, next(filter(None, causes), error))
