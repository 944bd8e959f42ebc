"""What a tag's name says: whether it is a loss, from validation, and better when higher."""

import re

from tb_ckpt_plugin.scalars.logs import Curve

#: Words that settle the direction, the first match first: "accuracy_loss" is a loss.
_DIRECTIONS = [
    (None, r"lr|learning rate|runtime|per sec(ond)?|fps|flos|(grad|weight|param) norm|loss scale"),
    ("lower", r"\w*loss(es)?|err(or)?|cost|nll|ppl|perplexity|r?msl?e|map?e|[wc]er|fid"),
    ("lower", r"lpips|\w*crossentropy|cross entropy|xent|bp[bcd]"),
    ("higher", r"acc|accuracy|top|f|auc|auroc|precision|recall|m?ap|m?iou|dice|bleu|rouge\w*"),
    ("higher", r"psnr|ssim|rew(ard)?|return|score|ndcg|mrr|pearsonr?|spearmanr?|exact match|mcc"),
]
#: Averages over a whole training, logged once at its end.
_TOTALS = {"train/train_loss"}


def _words(tag: str) -> str:
    return " ".join(re.findall(r"[a-z]+", re.sub(r"(?<=[a-z]{2})(?=[A-Z])", " ", tag).lower()))


def direction(tag: str) -> str | None:
    """Whether "lower" or "higher" is better. None if the tag is not known to rate a model."""
    words = _words(tag)
    return next((way for way, known in _DIRECTIONS if re.search(rf"\b({known})\b", words)), None)


def is_loss(curve: Curve) -> bool:
    return "loss" in curve.tag.lower() and direction(curve.tag) == "lower"


def is_validation(curve: Curve) -> bool:
    held_out = r"\b(val|valid|validation|eval|evaluation|dev|test)(loss|acc)?\b"
    return re.search(held_out, f"{curve.log.phase} {_words(curve.tag)}") is not None


def _plainness(curve: Curve) -> tuple[object, ...]:
    """The whole loss comes before its terms, and a validation set before a test set."""
    usual = {"loss", "total", "train", "training", "val", "valid", "validation", "eval"}
    usual |= {"epoch", "step", "batch"}
    return len(set(_words(curve.tag).split()) - usual), curve.tag in _TOTALS


def rating_first(curve: Curve) -> tuple[object, ...]:
    """A sort key for choosing among saves: validation loss, other validation figures, loss."""
    rates = direction(curve.tag) is not None
    held_out = rates and is_validation(curve)
    return not held_out, not is_loss(curve), not rates, _plainness(curve), len(curve), curve.tag


def progress_first(curve: Curve) -> tuple[object, ...]:
    """A sort key for following a training: the loss that was logged most often."""
    return not is_loss(curve), _plainness(curve), -len(curve), rating_first(curve)
