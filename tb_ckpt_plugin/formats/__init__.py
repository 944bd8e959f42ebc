"""One module a format. Each recognises its files and says where each tensor's bytes are."""

from dataclasses import replace

from tb_ckpt_plugin.formats import recognition, unreadable
from tb_ckpt_plugin.formats.keras.format import KerasFormat
from tb_ckpt_plugin.formats.npz import NpzFormat
from tb_ckpt_plugin.formats.pytorch.format import PyTorchFormat
from tb_ckpt_plugin.formats.safetensors import SafetensorsFormat
from tb_ckpt_plugin.formats.tensorflow.bundle import BundleFormat
from tb_ckpt_plugin.formats.tensorflow.v1 import V1Format
from tb_ckpt_plugin.formats.trainer import WithTrainerState
from tb_ckpt_plugin.model.source import CheckpointFiles, Format
from tb_ckpt_plugin.storage.files import File, Folder

#: A file belongs to the first format here that claims it.
FORMATS: tuple[Format, ...] = (
    BundleFormat(),
    V1Format(),
    WithTrainerState(SafetensorsFormat(), keeps_model_order=False),
    WithTrainerState(PyTorchFormat(), keeps_model_order=True),
    KerasFormat(),
    NpzFormat(),
    unreadable.ORBAX,
    unreadable.PYTORCH_DISTRIBUTED,
    unreadable.FLAX,
    unreadable.GGUF,
)


def find_sources(folder: Folder) -> list[CheckpointFiles]:
    """The checkpoints directly in `folder`."""
    sources: list[CheckpointFiles] = []
    claimed: set[File] = set()
    is_taken = False
    for known in FORMATS:
        for source in known.find(folder):
            if source.files[0] in claimed:
                continue
            claimed.update(source.files)
            # A model is often published in several formats, and one of them speaks for the folder.
            sources.append(replace(source, stands_for_folder=False) if is_taken else source)
            is_taken |= source.stands_for_folder
    return sources


def identify(file: File) -> CheckpointFiles | None:
    """The checkpoint in a file that someone asked for, though its name gives no hint of one."""
    by_kind: dict[str, Format] = {
        "tensorflow": V1Format(),
        "safetensors": SafetensorsFormat(),
        "pytorch": PyTorchFormat(),
        "keras": KerasFormat(),
        "hdf5": KerasFormat(),
        "npz": NpzFormat(),
        "gguf": unreadable.GGUF,
    }
    known = by_kind.get(recognition.kind_by_content(recognition.read_head(file)))
    return CheckpointFiles(known, file.path, (file,)) if known else None
