"""Finds V2 bundles: a `.index` file and `.data-*` shards that share a prefix."""

import re
from collections import defaultdict
from collections.abc import Iterator

from tb_ckpt_plugin import limits
from tb_ckpt_plugin.errors import CheckpointError
from tb_ckpt_plugin.formats.base import Format
from tb_ckpt_plugin.model import names
from tb_ckpt_plugin.model.source import CheckpointFiles, Contents
from tb_ckpt_plugin.storage import files, ranges
from tb_ckpt_plugin.storage.files import File, Folder

_MEMBER = re.compile(r"(.*)\.(index|meta|data-\d{5}-of-\d{5})", re.DOTALL)
#: A save goes through `P_temp/part-00000...` or, on S3, `P.part-00000...`.
_TEMPORARY = re.compile(r"(^|\.)part(-\d{5}(-of-\d{5})?)$|\.part$")
#: Search libraries and data sets also write `.index` files, often far larger.
_LARGEST_LONE_INDEX = 64 * limits.MIB


class BundleFormat(Format):
    name = "TensorFlow"
    other_suffixes = ("ckpt", "index")
    marker_files = ("checkpoint", "saved_model.pb")
    weight_folders = ("variables",)

    def unlikely_files(self, folder: Folder) -> Iterator[str]:
        """A bundle's own files, and the empty one that people name after its prefix."""
        for match in filter(None, map(_MEMBER.fullmatch, folder.names)):
            yield from (match[0], match[1]) if match[2] == "index" else (match[0],)

    def find(self, folder: Folder) -> Iterator[CheckpointFiles]:
        members: dict[str, dict[str, File]] = defaultdict(dict)
        for name in folder.names:
            match = _MEMBER.fullmatch(name)
            if match and not _is_temporary(match[1], folder) and (file := folder.file(name)):
                members[match[1]][match[2]] = file
        unnumbered = [prefix for prefix in members if not prefix[-1:].isdigit()]
        order = _state_file_order(folder) if len(unnumbered) > 1 else {}
        for prefix, found in members.items():
            if _is_bundle(found):
                main_first = sorted(found, key=lambda suffix: (suffix != "index", suffix))
                yield CheckpointFiles(
                    self,
                    files.join(folder.path, prefix),
                    tuple(found[suffix] for suffix in main_first),
                    stands_for_folder=prefix == folder.name == "variables",
                    rank=order.get(prefix, 0),
                )

    def read(self, source: CheckpointFiles) -> Contents:
        from tb_ckpt_plugin.formats.tensorflow.bundle_index import BundleIndex

        return BundleIndex(source)


def _is_temporary(prefix: str, folder: Folder) -> bool:
    if prefix.startswith("._"):  # What macOS leaves beside each file on a foreign disk.
        return True
    in_staging = re.search(r"_temp(_[0-9a-f]+)?$", folder.name) is not None
    return _TEMPORARY.search(prefix) is not None and (in_staging or ".part-" in prefix)


def _is_bundle(found: dict[str, File]) -> bool:
    if any(suffix.startswith("data") for suffix in found):
        return True
    index = found.get("index")
    if index is None or index.size > _LARGEST_LONE_INDEX:
        return False
    from tb_ckpt_plugin.formats.tensorflow.table import MAGIC

    try:
        return "meta" in found or ranges.read_bytes(index, index.size - 8, 8) == MAGIC
    except CheckpointError:
        return False


def _state_file_order(folder: Folder) -> dict[str, int]:
    """Prefixes as the `checkpoint` file orders them. Its paths are often stale, so only their
    last parts count, and nothing is ever opened by them."""
    state = folder.file("checkpoint")
    try:
        text = (
            names.text_of(ranges.read_bytes(state, 0, min(state.size, limits.MIB))) if state else ""
        )
    except CheckpointError:
        return {}
    listed = re.findall(r'^all_model_checkpoint_paths: "(.*)"', text, re.MULTILINE)
    listed += re.findall(r'^model_checkpoint_path: "(.*)"', text, re.MULTILINE)
    return {re.split(r"[/\\]", path)[-1]: place for place, path in enumerate(listed, 1)}
