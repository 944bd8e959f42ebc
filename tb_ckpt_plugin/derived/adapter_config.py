"""PEFT's `adapter_config.json`, as far as it decides the merged weights."""

from __future__ import annotations

import math
import re
import time
from typing import Any, NamedTuple

from tb_ckpt_plugin import limits
from tb_ckpt_plugin.derived.source import beside, read_config
from tb_ckpt_plugin.errors import BadRequest, Damaged, TooLarge, Unsupported
from tb_ckpt_plugin.model.checkpoint import Checkpoint
from tb_ckpt_plugin.storage.files import File

_NAME = "adapter_config.json"
#: The options that are applied, that the tensors tell, or that matter only in training.
_UNDERSTOOD = {
    *("peft_type", "lora_alpha", "alpha_pattern", "use_rslora", "use_dora", "fan_in_fan_out"),
    *("base_model_name_or_path", "revision", "init_lora_weights", "r", "rank_pattern", "bias"),
    *("lora_bias", "modules_to_save", "target_modules", "exclude_modules", "layers_pattern"),
    *("layers_to_transform", "ensure_weight_tying", "lora_dropout", "inference_mode", "task_type"),
    *("auto_mapping", "peft_version", "megatron_core", "qalora_group_size", "eva_config"),
    *("runtime_config", "merge_weights"),
}
#: The others, such as "pissa" and "loftq", train against a base that they have altered.
_PLAIN_INITS = (True, False, None, "gaussian", "eva", "orthogonal")


def config_file(checkpoint: Checkpoint) -> File | None:
    own = (file for file in checkpoint.source.files if file.name == _NAME)
    return next(own, None) or next(iter(beside(checkpoint, _NAME)), None)


def required_config_file(checkpoint: Checkpoint) -> File:
    if file := config_file(checkpoint):
        return file
    raise BadRequest(f"{checkpoint.path} is not an adapter: there is no {_NAME} beside it")


def is_adapter(checkpoint: Checkpoint) -> bool:
    """A merged model is often saved into its adapter's folder, and so has the config too."""
    is_named = "adapter" in checkpoint.source.files[0].name if checkpoint.source.files else False
    return (is_named or any("lora_" in v.name for v in checkpoint)) and bool(
        config_file(checkpoint)
    )


class AdapterConfig(NamedTuple):
    path: str
    options: dict[str, Any]

    @classmethod
    def read(cls, file: File) -> AdapterConfig:
        return cls(file.path, read_config(file))

    def text(self, name: str) -> str:
        value = self.options.get(name)
        return value if isinstance(value, str) else ""

    def require_understood(self) -> None:
        options = self.options
        refused = [name for name, value in options.items() if value and name not in _UNDERSTOOD]
        if options.get("init_lora_weights") not in _PLAIN_INITS:
            refused.insert(0, "init_lora_weights")
        if options.get("peft_type") != "LORA":
            refused.insert(0, "peft_type")
        if refused:
            value = repr(options.get(refused[0]))[:200]
            raise Unsupported(
                f"cannot merge: {self.path} has {refused[0]} = {value}, which is not supported"
            )

    def scales(self, ranks: dict[str, int]) -> dict[str, float]:
        """What each module's product of factors is multiplied by."""
        alphas = dict.fromkeys(ranks, self.options.get("lora_alpha"))
        patterns = self.options.get("alpha_pattern") or {}
        if not isinstance(patterns, dict):
            raise Damaged(f"{self.path}: alpha_pattern is not a mapping")
        # The first pattern that matches a module counts.
        for pattern, alpha in reversed(patterns.items()):
            alphas.update(dict.fromkeys(self._matching(pattern, list(ranks)), alpha))
        scales = {}
        for module, alpha in alphas.items():
            if not isinstance(alpha, int | float) or not abs(alpha) < 1e30:
                raise Damaged(f"{self.path} gives no lora_alpha for {module}")
            rank = ranks[module]
            scales[module] = alpha / (math.sqrt(rank) if self.options.get("use_rslora") else rank)
        return scales

    def _matching(self, pattern: str, modules: list[str]) -> list[str]:
        """A pattern matches all of a module's name, or all after one of its dots."""
        whole = rf"(.*\.)?({pattern})$"
        if re.fullmatch(r"[\w.]*", pattern):
            return list(filter(re.compile(whole).match, modules))
        import regex  # Unlike `re`, it can give up on a pattern that would run for ever.

        # Counted repeats are unrolled when compiling, which no timeout covers.
        repeats = math.prod(int(n[:9]) or 1 for n in re.findall(r"\{[\s,]*(\d+)", pattern))
        limits.require(repeats, limits.SELECTION_CHARACTERS, f"{self.path}: a pattern's repeats")
        deadline = time.monotonic() + limits.REGEX_SECONDS
        try:
            match = regex.compile(whole).match
            return [m for m in modules if match(m, timeout=max(deadline - time.monotonic(), 1e-9))]
        except (regex.error, RecursionError) as error:
            raise Damaged(f"{self.path}: cannot use alpha_pattern {pattern!r}: {error}") from None
        except TimeoutError:
            raise TooLarge(f"{self.path}: alpha_pattern {pattern!r} takes too long") from None
