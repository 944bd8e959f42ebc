"""Tells a folder that holds one save, such as `checkpoint-500`, from a run such as `seeds/1`."""

import itertools
import math
from collections.abc import Iterable
from functools import cache

from tb_ckpt_plugin.discovery.folder_names import (
    NUMBER,
    OF_SAVES,
    is_step_folder,
    may_hold_one_save,
    mentions,
)
from tb_ckpt_plugin.discovery.labels import PICKED, SAVE_WORD, read_label
from tb_ckpt_plugin.discovery.walk import Visit
from tb_ckpt_plugin.formats.conventions import trainer
from tb_ckpt_plugin.formats.recognition import declared
from tb_ckpt_plugin.storage import files

_EXPORT = rf"{SAVE_WORD}|(?<![a-z])(cp|export|save|epoch|step)"
#: The last word of a folder's name may say what the numbered folders in it count.
_OF_RUNS = r"(?<![a-z])((seed|k?fold|split|trial|rank|multirun)s?|(run|exp(eriment)?|job|sweep)s)$"
_LEAST_INTERVAL = 10
#: A number that is padded to this many digits counts steps, not runs.
_PADDED_DIGITS = 5
#: A save may have folders for its parts, as in `checkpoint-500/unet` or `step_10/actor/model`.
LEVELS = 3


class SaveFolders:
    """Finds the folders that hold one save, from listings alone. Results are cached."""

    def __init__(self, visits: Iterable[Visit]) -> None:
        self._above_events = {up for visit in visits if visit.has_events for up in visit.lineage()}
        self.around = cache(self._around)
        self._counts_steps = cache(_counts_steps)

    def _around(self, home: Visit, is_whole_folder: bool) -> Visit | None:
        """The folder of the one save that the checkpoints in `home` belong to, if there is one.

        `is_whole_folder` is for a format that writes one folder for each save, as SavedModel does.
        """
        saves = [
            visit
            for visit in itertools.islice(home.lineage(), LEVELS)
            if self._holds_one_save(visit, home, is_whole_folder)
        ]
        # DeepSpeed writes `checkpoint-500/global_step500`.
        alike = (visit for visit in saves[::-1] if _number(visit) == _number(saves[0]))
        return next(alike, None)

    def _holds_one_save(self, visit: Visit, home: Visit, is_whole_folder: bool) -> bool:
        parent, name, in_parts = visit.parent, visit.folder.name, visit is not home
        if parent is None or visit in self._above_events:
            return False
        if not (may_hold_one_save(visit.folder.path, in_parts=in_parts) or _is_export(visit)):
            return False
        if has_numbered_parts(visit):
            return True
        inner = [read_label(files.split(source.path)[1]) for source in home.sources]
        numbered = [label for label in inner if label.number is not None]
        if not (in_parts or NUMBER.fullmatch(name)):
            return len({label.series for label in numbered}) == len(numbered)
        if any(label.number != _number(visit) for label in numbered):
            return False
        if any(PICKED.search(label.series) for label in inner):
            return False
        if in_parts:
            return True
        if mentions(_OF_RUNS, parent.folder.name):
            return False
        return is_whole_folder or self._counts_steps(parent)


def has_numbered_parts(visit: Visit) -> bool:
    """Whether the numbers in its files' names count the models of one save, rather than saves."""
    return trainer.numbers_its_models(visit.folder) and is_step_folder(visit.folder.name)


def _number(visit: Visit) -> int | None:
    return read_label(visit.folder.name).number


def _is_export(home: Visit) -> bool:
    """A SavedModel's folder is one save. Its number may count saves, as in `cp-0001.ckpt`."""
    if declared().weight_folders.isdisjoint(home.folder.subfolders):
        return False
    label = read_label(home.folder.name)
    return label.number is not None and mentions(_EXPORT, label.series)


def _counts_steps(parent: Visit) -> bool:
    """Steps come at an interval, as 500 and 1000 do. Seeds, trials, job ids and dates do not."""
    if mentions(OF_SAVES, parent.folder.name):
        return True
    numbered = list(filter(NUMBER.fullmatch, parent.folder.subfolders))
    if any(read_label(name).is_time for name in numbered):
        return False
    if any(name.startswith("0") and len(name) >= _PADDED_DIGITS for name in numbered):
        return True
    numbers = sorted({int(name) for name in numbered} - {0})
    if len(numbers) == 1:
        numbers.append(numbers[0] + _LEAST_INTERVAL)  # A lone number must be round.
    # The last save comes whenever training ends, and a loop from 0 saves at 499 and 999.
    regular = numbers[:-1] if len(numbers) > 2 else numbers
    interval = max(math.gcd(*regular), math.gcd(*(number + 1 for number in regular)))
    return interval >= _LEAST_INTERVAL
