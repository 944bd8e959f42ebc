"""One entry for each format, which recognises its files and says where each tensor lies."""

from dataclasses import replace

from tb_ckpt_plugin.formats import inaccessible, recognition
from tb_ckpt_plugin.formats.base import Format
from tb_ckpt_plugin.formats.deepspeed.format import DeepSpeedFormat
from tb_ckpt_plugin.formats.distributed.format import DistributedFormat
from tb_ckpt_plugin.formats.flax import FlaxFormat
from tb_ckpt_plugin.formats.gguf.format import GgufFormat
from tb_ckpt_plugin.formats.keras.format import KerasFormat
from tb_ckpt_plugin.formats.npz import NpzFormat
from tb_ckpt_plugin.formats.orbax.format import OrbaxFormat, T5XFormat
from tb_ckpt_plugin.formats.pytorch.format import PyTorchFormat
from tb_ckpt_plugin.formats.safetensors import SafetensorsFormat
from tb_ckpt_plugin.formats.stable_baselines import StableBaselinesFormat
from tb_ckpt_plugin.formats.tensorflow.bundle import BundleFormat
from tb_ckpt_plugin.formats.tensorflow.v1 import V1Format
from tb_ckpt_plugin.model.source import CheckpointFiles
from tb_ckpt_plugin.storage.files import File, Folder

#: A file belongs to the first format here that claims it.
FORMATS: tuple[Format, ...] = (
    BundleFormat(),
    V1Format(),
    DistributedFormat(),
    DeepSpeedFormat(),
    SafetensorsFormat(),
    PyTorchFormat(),
    KerasFormat(),
    NpzFormat(),
    StableBaselinesFormat(),
    T5XFormat(),
    OrbaxFormat(),
    FlaxFormat(),
    GgufFormat(),
)
recognition.register(FORMATS)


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
            # A model is often published in several formats, and one of them stands for the folder.
            sources.append(replace(source, stands_for_folder=False) if is_taken else source)
            is_taken |= source.stands_for_folder
    sources += inaccessible.placeholders(folder, has_model=is_taken)
    return sources or list(inaccessible.without_model(folder))


def identify(file: File) -> CheckpointFiles | None:
    """The checkpoint in a file that was asked for by path, recognised by its magic alone."""
    kind = recognition.type_by_magic(recognition.read_head(file))
    known = next((known for known in FORMATS if kind in known.file_types), None)
    return CheckpointFiles(known, file.path, (file,)) if known else None
