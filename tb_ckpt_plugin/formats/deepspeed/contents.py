"""The contents of one save. The step needs only a model file, so the ranks are read later."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from itertools import islice
from typing import TypeVar

from msgspec.structs import replace

from tb_ckpt_plugin import limits
from tb_ckpt_plugin.errors import CheckpointError, Damaged, Incomplete, Unsupported
from tb_ckpt_plugin.formats.containers import archives, documents
from tb_ckpt_plugin.formats.conventions import details, variables
from tb_ckpt_plugin.formats.deepspeed import ranks
from tb_ckpt_plugin.formats.deepspeed.format import EXPECTED, RankFiles, not_understood
from tb_ckpt_plugin.formats.deepspeed.partitions import share
from tb_ckpt_plugin.formats.deepspeed.ranks import MASTER, Rank, Ranks
from tb_ckpt_plugin.formats.pytorch import containers, contents
from tb_ckpt_plugin.formats.pytorch.records import Instance, as_dict
from tb_ckpt_plugin.formats.pytorch.storages import Saved
from tb_ckpt_plugin.formats.pytorch.tree import Tree
from tb_ckpt_plugin.locks import cached_property
from tb_ckpt_plugin.model import validation
from tb_ckpt_plugin.model.boxes import Shape
from tb_ckpt_plugin.model.source import CheckpointFiles
from tb_ckpt_plugin.model.tensor import Tensor
from tb_ckpt_plugin.model.variable import Variable
from tb_ckpt_plugin.storage import files
from tb_ckpt_plugin.storage.files import File

T = TypeVar("T")

_MODULE, _FROZEN = "module/", "frozen_param_fragments"
#: These say how to put the weights together, and are no part of what was saved.
_LAYOUT = ("param_shapes", "frozen_param_shapes", _FROZEN, "shared_params", "buffer_names")
_MODEL_NAME = "zero_pp_rank_{}_mp_rank_00_model_states.pt"
_OPTIMIZER_NAME = "zero_pp_rank_{}_mp_rank_00_optim_states.pt"


class DeepSpeedContents:
    def __init__(self, source: CheckpointFiles, found: RankFiles) -> None:
        self._source, self._files, self._path = source, found, source.path
        self._folder = files.split(source.files[0].path)[0]
        #: What was found to be wrong with the files.
        self._damage: list[CheckpointError] = []
        saved = self._first_model()
        self._root = as_dict(saved.root)
        if "module" not in self._root:
            raise Damaged(f"{saved.file.path} lacks the model")
        if self._root["module"] is None:
            raise not_understood(self._path, "pipeline parallelism")
        if self._root.get("mp_world_size", 1) != 1:
            raise not_understood(self._path, "tensor parallelism")
        own = {name: value for name, value in self._root.items() if name not in _LAYOUT}
        self._model = contents.describe(saved._replace(root=own)).parsed
        self.step, self.epoch = self._model.step, self._model.epoch

    def _first_model(self) -> Saved:
        for file in self._files.models.values():
            if isinstance(saved := self._attempt(containers.load, file), Saved):
                return saved
        pattern = files.join(self._folder, "*mp_rank_00_model_states.pt")
        raise self._damage[0] if self._damage else Incomplete(f"{pattern} is missing")

    def _attempt(self, read: Callable[[File], T], file: File) -> T | CheckpointError:
        try:
            return read(file)
        except (Damaged, Unsupported) as error:
            self._damage.append(error.with_traceback(None))
            return error

    def _missing(self, name: str) -> CheckpointError:
        self._damage.append(Incomplete(f"{files.join(self._folder, name)} is missing"))
        return self._damage[-1]

    def _shapes(self, stored: object) -> dict[str, Shape]:
        found = {}
        for name, size in as_dict(stored).items():
            lengths = size.args[0] if isinstance(size, Instance) and size.args else size
            if not (isinstance(name, str) and isinstance(lengths, tuple | list)):
                raise Damaged(f"{self._path} has a malformed list of its weights")
            name = documents.valid_text(name)
            found[name] = validation.checked_shape(lengths, f"{self._path}: {name}")
        return found

    @cached_property
    def _groups(self) -> list[dict[str, Shape]]:
        stored = self._root.get("param_shapes")
        if not isinstance(stored, list):
            if self._files.optimizers:
                raise not_understood(self._path, "no list of the weights in its groups")
            return []
        count = len(stored) + sum(len(as_dict(group)) for group in stored)
        limits.require(count, limits.VARIABLES, f"{self._path}: the number of variables")
        return list(map(self._shapes, stored))

    @cached_property
    def _ranks(self) -> list[Rank | CheckpointError]:
        """Each rank's optimizer state, or why it is unreadable. Empty for a save without ZeRO."""
        if not self._groups:
            return []
        found = {
            rank: self._attempt(lambda file: ranks.read_rank(containers.load(file)), file)
            for rank, file in self._files.optimizers.items()
        }
        counts = (
            rank.state.get("partition_count") for rank in found.values() if isinstance(rank, Rank)
        )
        count = ranks.rank_count(self._path, next(counts, self._root.get("dp_world_size")))
        is_bfloat16 = any(file.name.startswith("bf16") for file in self._files.optimizers.values())
        name = "bf16_" * is_bfloat16 + _OPTIMIZER_NAME
        return [found.get(rank) or self._missing(name.format(rank)) for rank in range(count)]

    @cached_property
    def variables(self) -> Sequence[Variable]:
        everyone = Ranks(self._ranks, self._path, self._source.version)
        is_stage_3 = self._files.has_partitioned_weights
        cut = everyone.by_weight if is_stage_3 else everyone.by_group
        slots = list(islice(cut(self._groups), limits.VARIABLES + 1)) if self._groups else []
        limits.require(len(slots), limits.VARIABLES, f"{self._path}: the number of variables")
        listed = list(self._model.variables)
        if is_stage_3:  # The masters are the only copy of the weights.
            masters = {name: tensor for name, slot, tensor in slots if slot == MASTER}
            slots = [each for each in slots if each[1] != MASTER]
            listed = self._with_weights(listed, masters | self._frozen_weights())
        owners = {v.key.removeprefix(_MODULE): v.name for v in listed if v.key.startswith(_MODULE)}
        for name, slot, tensor in slots:
            key = f"optimizer/{name}/{slot}"
            owner = owners.get(name)
            kind = slot if owner else None
            listed.append(Variable(key, key, tensor, "optimizer", slot_of=owner, slot=kind))
        for number, rank in enumerate(self._ranks):
            for variable in rank.others if isinstance(rank, Rank) else ():
                key = f"rank_{number}/{variable.key}"
                listed.append(replace(variable, key=key, name=key, role="optimizer"))
        return listed

    @property
    def _rank_count(self) -> int:
        return len(self._ranks) or ranks.rank_count(self._path, self._root.get("dp_world_size"))

    def _from_model_files(self, read: Callable[[File], T]) -> list[T | CheckpointError]:
        return [
            self._attempt(read, self._files.models[rank])
            if rank in self._files.models
            else self._missing(_MODEL_NAME.format(rank))
            for rank in range(self._rank_count)
        ]

    def _frozen_weights(self) -> dict[str, Tensor]:
        """Each rank's model file has its share of them."""
        shapes = self._shapes(self._root.get("frozen_param_shapes"))
        count = self._rank_count
        limits.require(count * len(shapes), limits.PICKLE_STEPS, f"{self._path}: its frozen parts")
        by_rank = self._from_model_files(_frozen_shares) if shapes else []
        found = {}
        for name, shape in shapes.items():
            lacking = Damaged(f"{self._path}: a rank lacks its share of {name}")
            shares = [r.get(name, lacking) if isinstance(r, dict) else r for r in by_rank]
            length = share(math.prod(shape), count)
            lengths, version = [range(length, length + 1)] * count, (self._source.version, name)
            partitions = ranks.gathered(shares, lengths, version, self._path)
            found[name] = partitions.spread(shape, 0, self._path)
        return found

    def _with_weights(self, listed: list[Variable], weights: dict[str, Tensor]) -> list[Variable]:
        """The model's variables, with whole weights in place of stage 3's empty ones."""
        for alias, source in as_dict(self._root.get("shared_params")).items():
            if isinstance(source, str) and source in weights:
                weights[details.describe(alias)] = weights[source]
        stored = self._root.get("buffer_names")
        buffers = {n for n in stored if isinstance(n, str)} if isinstance(stored, list) else set()
        found = []
        for variable in listed:
            name = variable.key.removeprefix(_MODULE)
            if name != variable.key and name in weights:
                variable = Variable(variable.key, variable.name, weights.pop(name))
            elif name != variable.key and variable.shape == (0,) and name not in buffers:
                cause = Unsupported(f"{self._path} does not hold the values of {name}")
                variable = variables.with_problem(variable, cause)
            found.append(replace(variable, tied_to=None))
        found += [Variable(_MODULE + name, name, tensor) for name, tensor in weights.items()]
        return variables.with_ties(found)

    @cached_property
    def details(self) -> dict[str, str]:
        first = next((rank for rank in self._ranks if isinstance(rank, Rank)), None)
        return {**self._model.details, **details.shown(first.settings if first else {})}

    @cached_property
    def problem(self) -> CheckpointError | None:
        of_variables = variables.first_damage(self.variables)
        if self._files.has_partitioned_weights:  # A resume loads every rank's model file.
            self._from_model_files(lambda file: archives.members(file, EXPECTED))
        return next(iter(self._damage), None) or self._model.problem or of_variables

    def shapes(self) -> dict[str, Shape]:
        return {variable.key: variable.shape for variable in self.variables}


def _frozen_shares(file: File) -> dict[str, Tensor]:
    saved = containers.load(file)
    tree = Tree(saved._replace(root=as_dict(saved.root).get(_FROZEN)))
    return {leaf.variable.key: leaf.variable.tensor for leaf in tree.leaves}
