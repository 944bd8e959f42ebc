"""The checkpoints that a trainer wrote at one step."""

from dataclasses import dataclass

from tb_ckpt_plugin.model.checkpoint import Checkpoint


@dataclass(frozen=True)
class Save:
    """Such as `model_200.pt` with `optimizer_200.pt`."""

    #: The model comes first.
    parts: tuple[Checkpoint, ...]
    #: False for one that was picked or exported, such as `best.pt` or a final model.
    is_periodic: bool

    @property
    def model(self) -> Checkpoint:
        return self.parts[0]

    @property
    def is_placed(self) -> bool:
        """Whether its place in the run is known, rather than guessed from a name or a date."""
        return self.is_periodic or self.model.step is not None
