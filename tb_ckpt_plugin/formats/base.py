"""What a format declares about its files, and the two things that it does with them."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from tb_ckpt_plugin.formats.conventions import settings_files
from tb_ckpt_plugin.model.source import Audit, CheckpointFiles, Contents
from tb_ckpt_plugin.storage.files import Folder


class FileType(NamedTuple):
    """How to recognise one kind of file. Suffixes are lower case, without the dot."""

    #: For messages, as in "its content is in the gguf format".
    name: str
    #: A regular expression that matches at the start of the file, within 512 bytes.
    magic: bytes
    #: A file with one of these is of this type, and is not opened to find out.
    suffixes: tuple[str, ...] = ()
    #: Other files have these too, so the magic decides.
    shared_suffixes: tuple[str, ...] = ()
    #: These mostly hold other things, so a file is opened only if its name suggests a model.
    generic_suffixes: tuple[str, ...] = ()
    #: A binary file that matches no magic is a damaged one of this type if its name matches this.
    usual_name: str = ""


class Format(ABC):
    """A checkpoint format. It has no state. The patterns below match whole names."""

    #: As shown to users.
    name: str
    file_types: tuple[FileType, ...] = ()
    #: Suffixes that are left out of a series' name, besides those of `file_types`.
    other_suffixes: tuple[str, ...] = ()
    #: A pattern for the files that are the one model of their folder, such as `model.safetensors`.
    folder_model: str = ""
    #: A pattern for files that are saved like checkpoints, but are not.
    ignored_files: str = ""
    #: A pattern for the folders in which a save is put together. They are not searched.
    staging_folders: str = ""
    #: A pattern for what ends the name of a save until it is whole. Such a save is listed.
    unfinished_ending: str = ""
    #: Files that mark a folder of checkpoints. Opening one opens the folder.
    marker_files: tuple[str, ...] = ()
    #: Subfolders that hold the weights of the export around them, such as `variables`.
    weight_folders: tuple[str, ...] = ()

    @abstractmethod
    def find(self, folder: Folder) -> Iterable[CheckpointFiles]:
        """The checkpoints directly in `folder`, damaged ones too. Opens as little as it can.

        If the folder itself is the checkpoint, give its path: nothing below it is then searched.
        """

    @abstractmethod
    def read(self, source: CheckpointFiles) -> Contents:
        """Describe the checkpoint, without reading tensors in bulk."""

    def settings_beside(self, source: CheckpointFiles) -> Mapping[str, str]:
        """Plain values from files that lie with the checkpoint, such as `config.json`."""
        return settings_files.read(source)

    def audit(self, source: CheckpointFiles) -> Audit:
        """Check whatever a resume needs that `read` leaves alone, to keep listings cheap."""
        return Audit()

    def likely_files(self, folder: Folder) -> Iterable[str]:
        """The names that other files in `folder` show to be worth opening, despite a suffix."""
        return ()

    def unlikely_files(self, folder: Folder) -> Iterable[str]:
        """The names that other files in `folder` show not to be checkpoints."""
        return ()
