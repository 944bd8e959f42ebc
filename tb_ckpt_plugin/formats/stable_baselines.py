"""Stable-Baselines3: a zip of JSON settings, and a `torch.save` archive for each state dict."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

from msgspec.structs import replace

from tb_ckpt_plugin.errors import Damaged, Incomplete, Unsupported
from tb_ckpt_plugin.formats import recognition
from tb_ckpt_plugin.formats.base import FileType, Format
from tb_ckpt_plugin.formats.containers import archives, documents
from tb_ckpt_plugin.formats.containers.members import Member
from tb_ckpt_plugin.formats.conventions import details, variables
from tb_ckpt_plugin.model.source import Audit, CheckpointFiles, Parsed
from tb_ckpt_plugin.model.variable import Variable
from tb_ckpt_plugin.storage.files import Folder

if TYPE_CHECKING:
    from tb_ckpt_plugin.formats.pytorch.contents import TorchFile

FILE_TYPE = FileType(
    "Stable-Baselines3",
    rb"PK\x03\x04.{22}(\x04\0..data|\x15\0..pytorch_variables\.pth|\x0a\0..policy\.pth)",
    generic_suffixes=("zip",),
    usual_name=r"_\d+_steps\.zip$",
)
#: People name a saved agent after its algorithm or its environment.
_AGENT_NAME = re.compile(
    r"(?<![a-z])(a2c|ars|crossq|ddpg|(qr)?dqn|ppo|sac|td3|tqc|trpo|agent|policy|steps)(?![a-z])"
    r"|-v\d+\.zip",
    re.IGNORECASE,
)
_POLICY, _OTHER_WEIGHTS = "policy", "pytorch_variables"
_EXPECTED = "a Stable-Baselines3 archive"


class StableBaselinesFormat(Format):
    name = "Stable-Baselines3"
    file_types = (FILE_TYPE,)

    def likely_files(self, folder: Folder) -> Iterator[str]:
        return (name for name in folder.names if name.endswith(".zip") and _AGENT_NAME.search(name))

    def find(self, folder: Folder) -> Iterator[CheckpointFiles]:
        found = recognition.files_of_type(folder, FILE_TYPE)
        return (CheckpointFiles(self, file.path, (file,)) for file in found)

    def read(self, source: CheckpointFiles) -> Parsed:
        members = archives.members(source.files[0], _EXPECTED)
        if f"{_POLICY}.pth" not in members:
            # Without its end, the last directory in the file is that of an archive within it.
            if recognition.type_by_magic(recognition.read_head(source.files[0])) == FILE_TYPE:
                raise Incomplete(f"{source.path} is cut short: its {_POLICY}.pth is not listed")
            raise Unsupported(f"{source.path} is not {_EXPECTED}: it has no {_POLICY}.pth")
        saved = {n.removesuffix(".pth"): m for n, m in members.items() if n.endswith(".pth")}
        parts = {name: _read_part(name, member) for name, member in saved.items()}
        problems = [member.problem for member in members.values()]
        settings: dict[str, object] = {}
        try:
            settings = (
                _settings(documents.read_object(members["data"])) if "data" in members else {}
            )
        except Damaged as error:
            problems.append(error.with_traceback(None))
        shown = details.shown(settings)
        for part in parts.values():
            shown |= part.parsed.details
            problems.append(part.parsed.problem)
        return Parsed(
            _variables(parts),
            details.counter(("num_timesteps",), settings),
            details=shown,
            problem=next(filter(None, problems), None),
        )

    def audit(self, source: CheckpointFiles) -> Audit:
        members = archives.members(source.files[0], _EXPECTED).values()
        return Audit(checks=tuple(member for member in members if member.crc is not None))


def _read_part(name: str, member: Member) -> TorchFile:
    from tb_ckpt_plugin.formats.pytorch import containers, contents

    try:
        member.require_readable()
        if member.compressed:
            raise Unsupported(f"{member.label} is compressed, which the library never does")
        return contents.describe(containers.load_zip(member.file, member), prefix=name)
    except (Damaged, Unsupported) as error:
        lost = variables.unreadable(name, error)
        return contents.TorchFile(Parsed([lost], problem=lost.problem), [])


def _variables(parts: dict[str, TorchFile]) -> list[Variable]:
    from tb_ckpt_plugin.formats.pytorch import optimizers

    weights = [
        replace(variable, name=variable.key.removeprefix(f"{name}/"))
        for name in (_POLICY, _OTHER_WEIGHTS)
        for variable in (parts[name].parsed.variables if name in parts else ())
    ]
    found = list(weights)
    for name, (parsed, lists) in parts.items():
        if name not in (_POLICY, _OTHER_WEIGHTS):
            found += optimizers.link(parsed.variables, lists, _trained_by(name, weights), True)
    return variables.with_ties(found)


def _trained_by(optimizer: str, weights: Sequence[Variable]) -> list[Variable]:
    """`actor.optimizer` has the policy's `actor`, and `ent_coef_optimizer` has `log_ent_coef`."""
    module = re.sub(r"[._]optimizer$", "", optimizer)
    prefixes = (f"{module}/", f"{_POLICY}/{module}.", f"{_OTHER_WEIGHTS}/log_{module}")
    return [w for w in weights if w.key.startswith(prefixes) and "_target." not in w.key]


def _settings(stored: dict[str, Any]) -> dict[str, object]:
    """What JSON cannot hold is a pickle with its attributes as text. The pickle is left alone."""
    settings = {}
    for name, value in stored.items():
        if not isinstance(value, dict):
            settings[name] = value
            continue
        for attribute, inner in value.items():
            if not attribute.startswith((":", "__")) and " at 0x" not in details.describe(inner):
                settings[f"{name}/{attribute}"] = inner
    return settings
