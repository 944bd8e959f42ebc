"""From Keras's files to named variables, a step and details."""

from collections.abc import Sequence
from typing import Any

from tb_ckpt_plugin.errors import Changed, CheckpointError, Damaged, Gone, Incomplete, Unsupported
from tb_ckpt_plugin.formats import recognition
from tb_ckpt_plugin.formats.containers import archives, documents
from tb_ckpt_plugin.formats.containers.members import Member
from tb_ckpt_plugin.formats.conventions import details, shards, variables
from tb_ckpt_plugin.formats.keras import hdf5, layers, legacy, optimizers
from tb_ckpt_plugin.formats.keras.hdf5 import Group
from tb_ckpt_plugin.model.source import Parsed
from tb_ckpt_plugin.storage.files import File

_WEIGHTS = "model.weights.h5"


def read(members: Sequence[File]) -> Parsed:
    file = members[0]
    if file.name.endswith(".json"):
        return _read_shards(members)
    # Keras 2.11 and before wrote HDF5 to a name ending in .keras.
    if not recognition.read_head(file).startswith(recognition.ZIP_MAGIC):
        return _parsed(hdf5.read_groups(Member.whole(file)), file)
    inside = archives.members(file, "a .keras archive")
    if _WEIGHTS not in inside:
        raise Unsupported(f"{file.path} is a zip archive without {_WEIGHTS}")
    problems: list[CheckpointError] = []
    model, metadata = (_document(inside.get(n), problems) for n in ("config.json", "metadata.json"))
    return _parsed(hdf5.read_groups(inside[_WEIGHTS]), file, model, metadata, problems)


def _document(member: Member | None, problems: list[CheckpointError]) -> dict[str, Any]:
    try:
        return documents.read_object(member) if member else {}
    except Damaged as error:
        problems.append(error.with_traceback(None))
        return {}


def _read_shards(members: Sequence[File]) -> Parsed:
    index = shards.read_index(members[0])
    present = {file.name: file for file in members[1:]}
    root, problems = Group(""), []
    for name, groups in index.keys.items():
        try:
            if name not in present:
                raise shards.absence(members[0], name)
            root.merge(hdf5.read_groups(Member.whole(present[name])))
        except (Changed, Gone):
            raise
        except CheckpointError as error:
            problems.append(error.with_traceback(None))
            # The index lists groups and not datasets, so one entry stands for all that one held.
            for path in groups:
                group = root.below(path.strip("/").split("/"))
                group.variables["…"] = variables.unreadable(f"{group.path}/…", error)
    return _parsed(root, members[0], {}, {"shards": len(index.keys)}, problems)


def _parsed(
    root: Group,
    file: File,
    model: dict[str, Any] | None = None,
    metadata: dict[str, Any] | None = None,
    problems: Sequence[CheckpointError] = (),
) -> Parsed:
    values = {name: root.text(name) for name in ("keras_version", "backend")} | (metadata or {})
    if legacy.is_legacy(root):
        model = _attribute_document(root, "model_config")
        found, step = legacy.name_variables(root, layers.frozen_names(model))
        training = _attribute_document(root, "training_config")
        optimizer = documents.object_at(training, "optimizer_config")
    elif problems or any("vars" in group.groups for group in root.all_groups()):
        model = model or {}
        found, step = layers.name_variables(
            root, model, str(values["keras_version"]).startswith("2.")
        )
        optimizer = optimizers.declared(model)
    elif not (root.groups or root.variables):
        raise Incomplete(f"{file.path} is an HDF5 file with nothing in it")
    else:
        raise variables.first_damage(root.all_variables()) or Unsupported(
            f"{file.path} is an HDF5 file, but holds no Keras model"
        )
    values["model"] = documents.object_at(model, "config").get("name", root.given_name)
    values["optimizer"] = optimizer.get("class_name")
    values |= _settings(optimizer, "optimizer")
    compiled = training if legacy.is_legacy(root) else documents.object_at(model, "compile_config")
    loss = compiled.get("loss")
    values["loss"] = loss.get("class_name") if isinstance(loss, dict) else loss
    # Layers go by position, since Keras numbers their names anew for each model that it builds.
    for position, layer in enumerate(layers.listed(documents.object_at(model, "config"))):
        values[f"layers/{position}"] = documents.object_at(layer).get("class_name")
        values |= _settings(layer, f"layers/{position}")
    shown = details.shown({name: value for name, value in values.items() if value is not None})
    return Parsed(found, step, None, shown, next(iter(problems), variables.first_damage(found)))


def _settings(serialized: object, prefix: str, depth: int = 2) -> dict[str, Any]:
    """The config of a Keras object, with that of a schedule or a regulariser inside it."""
    found = {}
    for name, value in documents.object_at(serialized, "config").items():
        if not isinstance(value, dict):
            found[f"{prefix}/{name}"] = value
        elif name != "dtype" and depth:
            found[f"{prefix}/{name}"] = value.get("class_name")
            found |= _settings(value, f"{prefix}/{name}", depth - 1)
    found.pop(f"{prefix}/name", None)
    return found


def _attribute_document(root: Group, attribute: str) -> dict[str, Any]:
    try:
        return documents.parse_object((root.text(attribute) or "{}").encode(), attribute)
    except CheckpointError:  # It only adds details, so its damage is ignored.
        return {}
