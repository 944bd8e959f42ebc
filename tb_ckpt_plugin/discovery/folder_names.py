"""What a folder's name alone says about whether it holds one save."""

import re
from functools import lru_cache

from tb_ckpt_plugin.storage import files

# Most commands need few of these patterns, so each is compiled on first use.
#: Not `epochs=10` or `step_100_lr_3`: those are the settings of a run.
_STEP_FOLDER = (
    r"(?:checkpoint|ckpt|chkpt|global_?step|step|iter|iteration|epoch)[=_.-]?\d+"
    r"(?:[-_](?:(?:val_)?(?:step|epoch|loss|acc)[=_-]?)?\d[\d.]*)*"
)
_PREFIX = r"(?:(?!lr)[\w-]*?[-_.])?"
NUMBER = re.compile(r"[0-9]{1,18}")
OF_SAVES = r"(checkpoint|ch?kpt|snapshot|save|step|iter(ation)?|epoch)s?$"


def is_step_folder(name: str) -> bool:
    """Whether the name says that the folder holds one save, as `checkpoint-500` does."""
    return mentions(rf"^{_PREFIX}{_STEP_FOLDER}\Z", name)


def may_hold_one_save(path: str, *, in_parts: bool) -> bool:
    """Judges by names alone. `in_parts` means that its checkpoints lie in subfolders."""
    above, name = files.split(path)
    if NUMBER.fullmatch(name):
        return not in_parts or mentions(OF_SAVES, above)
    # A folder like `resnet_epoch90` that has subfolders is more likely an experiment.
    return mentions(rf"^{_STEP_FOLDER}\Z", name) if in_parts else is_step_folder(name)


@lru_cache(maxsize=1 << 16)
def mentions(pattern: str, name: str) -> bool:
    return re.search(pattern, name, re.IGNORECASE) is not None
