"""Settings that lie in files beside a checkpoint, and are no part of it."""

from collections.abc import Callable, Mapping

from tb_ckpt_plugin.errors import CheckpointError
from tb_ckpt_plugin.formats.containers import documents
from tb_ckpt_plugin.formats.containers.members import Member
from tb_ckpt_plugin.formats.conventions import details
from tb_ckpt_plugin.model.source import CheckpointFiles
from tb_ckpt_plugin.storage import files
from tb_ckpt_plugin.storage.files import File


def _json(file: File, prefix: str) -> Mapping[str, str]:
    return details.shown(details.flattened(documents.read_object(Member.whole(file)), prefix))


def _pickled(file: File, prefix: str) -> Mapping[str, str]:
    from tb_ckpt_plugin.formats.pytorch import contents

    found = contents.read(file, prefix).parsed.details
    # A Trainer pickles its access token for the Hub with its other arguments.
    return {name: text for name, text in found.items() if not name.endswith("hub_token")}


_READERS: dict[str, Callable[[File, str], Mapping[str, str]]] = {
    "config.json": _json,
    "training_args.bin": _pickled,
}


def read(source: CheckpointFiles) -> dict[str, str]:
    """Each value is named after its file, as in `config/hidden_size`. So is a failure to read."""
    if not source.files:
        return {}
    found: dict[str, str] = {}
    folder = files.split(source.files[0].path)[0]
    # A Trainer's files lie one level above those of FSDP or DeepSpeed.
    own = {file.name: file for file in source.files}
    for name, reader in _READERS.items():
        prefix = name.partition(".")[0]
        try:
            if file := files.look_up(files.join(folder, name)) or own.get(name):
                found |= reader(file, prefix)
        except CheckpointError as error:
            found[prefix] = f"could not be read: {error}"
    return found
