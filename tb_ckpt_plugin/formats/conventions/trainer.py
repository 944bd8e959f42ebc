"""A folder's model with the optimizer and progress saved beside it, as Hugging Face's Trainer and
Accelerate leave them."""

from __future__ import annotations

import re
from abc import abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain

from msgspec import structs

from tb_ckpt_plugin.errors import Changed, CheckpointError, Damaged, Gone, TooLarge, Unsupported
from tb_ckpt_plugin.formats.base import Format
from tb_ckpt_plugin.formats.containers import documents
from tb_ckpt_plugin.formats.containers.members import Member
from tb_ckpt_plugin.formats.conventions import details, shards, variables
from tb_ckpt_plugin.locks import cached_property
from tb_ckpt_plugin.model.boxes import Shape
from tb_ckpt_plugin.model.source import Audit, CheckpointFiles, Contents, Parsed
from tb_ckpt_plugin.model.variable import Variable
from tb_ckpt_plugin.storage import files
from tb_ckpt_plugin.storage.files import File, Folder

_OPTIMIZERS = ("optimizer.pt", "optimizer.bin", "optimizer.pth")
_PROGRESS = "trainer_state.json"
_ADAPTER = "adapter_config.json"
_COMPANIONS = (*_OPTIMIZERS, _PROGRESS, _ADAPTER)
#: What else a resume loads. These hold no variables, so only an audit opens them.
_RECORDS = re.compile(
    r"(?:rng_state|random_states|scheduler|scaler|sampler|custom_checkpoint|dl_state_dict)"
    r"(?:[-_]\d+)*\.(?:pth?|bin|pkl)|training_args\.bin|config\.json"
)
#: Accelerate numbers a save's further models and their optimizers alike.
_FURTHER_MODEL = re.compile(r"(?:pytorch_)?model_(\d+)\.(?:safetensors|bin)")
_FURTHER_OPTIMIZER = re.compile(r"optimizer_(\d+)\.bin")
#: Accelerate's automatic name for a save, which counts the saves from 0.
_COUNTED_SAVE = re.compile(r"checkpoint_(\d+)")

#: The stems that Hugging Face's libraries give to the one model of a folder.
MODEL_STEMS = r"(?:diffusion_)?(?:pytorch_|adapter_)?model"


def numbers_its_models(folder: Folder) -> bool:
    """Whether Accelerate wrote the folder. It calls one save's models `model_1` and so on."""
    return "random_states_0.pkl" in folder


class TrainerFormat(Format):
    """A format in which the one model of a folder takes the trainer's files as its own."""

    staging_folders = r"tmp-checkpoint-\d+"
    ignored_files = _RECORDS.pattern + r"|training_args(?:[-_]\d+)*\.(?:pth?|bin|pkl)"
    #: Whether a file lists its weights in the model's order, which the optimizer's list follows.
    keeps_model_order = False

    @abstractmethod
    def find_models(self, folder: Folder) -> Iterable[CheckpointFiles]:
        """As `Format.find`, without the trainer's files."""

    @abstractmethod
    def read_model(self, source: CheckpointFiles) -> Contents:
        """As `Format.read`, without the trainer's files."""

    def find(self, folder: Folder) -> Iterator[CheckpointFiles]:
        sources = [_with_companions(source, folder) for source in self.find_models(folder)]
        taken = {file for source in sources for file in source.files[1:]}
        return (source for source in sources if source.files[0] not in taken)

    def read(self, source: CheckpointFiles) -> Contents:
        companions = {file.name: file for file in source.files[1:] if _is_companion(file.name)}
        own = replace(source, files=_model_files(source))
        return _Save(self, own, companions) if companions else self.read_model(own)

    def audit(self, source: CheckpointFiles) -> Audit:
        model = _model_files(source)
        others = [f for f in source.files if f not in model and not f.name.startswith("optimizer")]
        faults = (_fault(file) for file in others if file.name != _PROGRESS)
        return Audit(
            # A run may be resumed with another number of ranks, which each keep a random state.
            tuple(dict.fromkeys(re.sub(r"[-_]\d+", "", file.name) for file in others)),
            next(filter(None, chain(faults, map(_archive_fault, source.files))), None),
            tuple(shards.disagreements(model)),
        )


def _model_files(source: CheckpointFiles) -> tuple[File, ...]:
    rest = source.files[1:]
    own = (f for f in rest if not (_is_companion(f.name) or _RECORDS.fullmatch(f.name)))
    return source.files[0], *own


def _fault(record: File) -> CheckpointError | None:
    from tb_ckpt_plugin.formats.pytorch import contents

    try:
        if record.name.endswith(".json"):
            documents.read_object(Member.whole(record))
            return None
        parsed = contents.read(record).parsed
        for variable in parsed.variables:
            for check in variable.tensor.checks():
                check.verify(lambda count: None)
    except (Unsupported, TooLarge):  # Such as a plain pickle, which has nothing to verify.
        return None
    except CheckpointError as error:
        return error.with_traceback(None)
    return parsed.problem


def _archive_fault(file: File) -> CheckpointError | None:
    """Listing a remote PyTorch file skips the headers of its storages."""
    from tb_ckpt_plugin.formats.pytorch import containers

    if not files.is_remote(file.path) or file.name.endswith((".json", ".safetensors")):
        return None
    try:
        return containers.unlisted_damage(file)
    except CheckpointError as error:
        return error.with_traceback(None)


def _is_companion(name: str) -> bool:
    return name in _COMPANIONS or _FURTHER_OPTIMIZER.fullmatch(name) is not None


def _with_companions(source: CheckpointFiles, folder: Folder) -> CheckpointFiles:
    names = (
        [*_COMPANIONS, *filter(_RECORDS.fullmatch, folder.names)]
        if source.stands_for_folder
        else []
    )
    if numbers_its_models(folder) and (further := _FURTHER_MODEL.fullmatch(source.files[0].name)):
        names = [f"optimizer_{further[1]}.bin"]
    companions = tuple(filter(None, map(folder.file, names)))
    return replace(source, files=source.files + companions) if companions else source


class _Save:
    """Listing a run needs only the step, so the model and optimizer are read on first use."""

    def __init__(
        self, known: TrainerFormat, model: CheckpointFiles, companions: dict[str, File]
    ) -> None:
        self._known, self._source, self._companions = known, model, companions
        self._damage: list[CheckpointError] = []
        self._progress = self._plain_values(_PROGRESS)

    def _plain_values(self, name: str) -> dict[str, object]:
        if name not in self._companions:
            return {}
        try:
            values = documents.read_object(Member.whole(self._companions[name]))
        except Damaged as error:
            self._damage.append(error.with_traceback(None))
            return {}
        values.pop("log_history", None)
        values.pop("stateful_callbacks", None)
        return {key: value for key, value in values.items() if value is not None}

    @cached_property
    def _model(self) -> Contents:
        return self._known.read_model(self._source)

    @cached_property
    def _optimizer(self) -> Parsed:
        from tb_ckpt_plugin.formats.pytorch import contents, optimizers

        file = next((f for name, f in self._companions.items() if name.startswith("optim")), None)
        if file is None:
            return Parsed(())
        weights = [variable for variable in self._model.variables if variable.role == "weight"]
        try:
            parsed, parameter_lists = contents.read(file, prefix="optimizer")
        except (Changed, Gone):
            raise
        except CheckpointError as error:
            lost = structs.replace(variables.unreadable("optimizer", error), role="optimizer")
            return Parsed([lost], problem=variables.first_damage([lost]))
        in_order = self._known.keeps_model_order and len(self._source.files) == 1
        # If some weights are lost, a slot's position no longer identifies its weight.
        lists = [] if self._model.problem else parameter_lists
        linked = optimizers.link(parsed.variables, lists, weights, in_order)
        return replace(parsed, variables=variables.with_ties(linked))

    @cached_property
    def variables(self) -> Sequence[Variable]:
        taken = {variable.key for variable in self._model.variables}
        found = list(self._model.variables)
        for variable in self._optimizer.variables:
            while variable.key in taken:
                variable = structs.replace(variable, key=variable.key + "'")
            found.append(variable)
        return found

    @property
    def step(self) -> int | None:
        step = details.counter(("global_step",), self._progress)
        step = self._model.step if step is None else step
        counted = _COUNTED_SAVE.fullmatch(
            files.split(files.split(self._source.files[0].path)[0])[1]
        )
        if step is None and counted:
            # A number that is as high as the optimizer's count is a step that somebody chose.
            updates, number = self._optimizer.step or 0, int(counted[1])
            return updates if updates > number or number == 0 else None
        return step

    @property
    def epoch(self) -> int | None:
        if self._progress:
            return details.counter(("epoch",), self._progress)
        return self._model.epoch

    @cached_property
    def details(self) -> dict[str, str]:
        adapter = details.flattened(self._plain_values(_ADAPTER), "adapter")
        # PEFT writes this from a set, in any order.
        if isinstance(targets := adapter.get("adapter/target_modules"), list):
            adapter["adapter/target_modules"] = sorted(targets, key=str)
        own = details.shown(self._progress | adapter)
        return {**own, **self._model.details, **self._optimizer.details}

    @property
    def problem(self) -> CheckpointError | None:
        return self._model.problem or self._optimizer.problem or next(iter(self._damage), None)

    def shapes(self) -> dict[str, Shape]:
        return {variable.key: variable.shape for variable in self.variables}
