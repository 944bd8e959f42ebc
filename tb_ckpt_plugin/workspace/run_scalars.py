"""The scalars that were logged for one run."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from typing import Any

from tb_ckpt_plugin.discovery.labels import Label, read_label
from tb_ckpt_plugin.discovery.ordering import StoredStep
from tb_ckpt_plugin.errors import CheckpointError, Gone
from tb_ckpt_plugin.scalars import tags
from tb_ckpt_plugin.scalars.beside import PlacedScalar, put_beside
from tb_ckpt_plugin.scalars.event_files import EventFile, Setting, read_events
from tb_ckpt_plugin.scalars.logs import Curve, join, phase_of
from tb_ckpt_plugin.scalars.placement.formula import Formula
from tb_ckpt_plugin.scalars.saves import SaveCounters
from tb_ckpt_plugin.storage import files
from tb_ckpt_plugin.workspace.catalog import Run

#: Where the likeliest loss cannot be placed, the next ones are tried.
_DEFAULTS_TRIED = 3


class RunScalars:
    """Reads the run's event files as they are now."""

    def __init__(self, run: Run) -> None:
        self._run = run
        self._sources = run.logdir.sources_of(run.name)
        #: Event files that could not be read in full.
        self.problems: list[str] = []
        self._files = [
            (source, events)
            for source in self._sources.names
            for events in self._read(run.logdir.event_folders[source])
        ]
        self._logs = join(self._files)
        self.curves = [curve for log in self._logs for curve in log.curves.values()]

    def _read(self, path: str) -> Iterator[EventFile]:
        with self._noting_errors():
            folder = files.list_folder(path, fresh=False)
            for name in folder.event_files:
                with self._noting_errors():
                    if file := folder.file(name):
                        yield (events := read_events(file))
                        self.problems += filter(None, [events.problem])

    @contextmanager
    def _noting_errors(self) -> Iterator[None]:
        try:
            yield
        except Gone:
            pass
        except CheckpointError as error:
            self.problems.append(str(error))

    @cached_property
    def saves(self) -> list[SaveCounters]:
        saves = []
        for checkpoint in self._run.checkpoints:
            # In `checkpoint_3/model_1`, the folder has the save's number.
            labels = map(read_label, checkpoint.name.split("/"))
            label = next((one for one in labels if one.number is not None), Label(""))
            stored = self._run.stored.get(checkpoint.name, StoredStep())
            counters = None if label.is_time else label.number, stored.step, stored.epoch
            is_whole = not (self._run.problem_of(checkpoint) or checkpoint.name in self._run.faults)
            saves.append(SaveCounters(checkpoint, *counters, label.is_step, is_whole))
        return saves

    @property
    def hparams(self) -> dict[str, Setting]:
        """What was logged for TensorBoard's HParams tab. Later files overrule earlier ones."""
        in_order = sorted((events for _, events in self._files), key=lambda e: e.file.name)
        return {name: value for events in in_order for name, value in events.hparams.items()}

    def named(self, text: str) -> tuple[str | None, str] | None:
        """The (source, tag) that a user means by `tag` or `folder/tag`."""
        if any(curve.tag == text for curve in self.curves):
            return None, text
        for curve in reversed(self.curves):
            for source in curve.log.sources:
                if f"/{source}/{curve.tag}".endswith(f"/{text}") and text.endswith(f"/{curve.tag}"):
                    return source, curve.tag
        return None

    def place(
        self,
        source: str | None = None,
        tag: str | None = None,
        formulas: Mapping[str, Formula] = {},
        order: Callable[[Curve], Any] = tags.rating_first,
    ) -> PlacedScalar | None:
        """The scalar `tag` beside the saves. Without it, the first by `order` that has values.

        A `source` of another run stands for the folder of the same kind in this one.
        """
        curves = [curve for curve in self.curves if curve.tag == tag]
        exact = [curve for curve in curves if source in curve.log.sources]
        kin = [curve for curve in curves if source and curve.log.phase == phase_of(source)]
        chosen = sorted(exact or kin or curves or self.curves, key=order)
        kinds = list(dict.fromkeys((curve.log.phase, curve.tag) for curve in chosen))
        tried = []
        for kind in kinds[: 1 if curves else _DEFAULTS_TRIED]:
            rivals = [c for c in exact or self.curves if (c.log.phase, c.tag) == kind]
            others = [] if exact else self._sources.rivals
            tried.append(put_beside(rivals, self._logs, self.saves, formulas.get(kind[1]), others))
            if tried[-1].values or not tags.is_loss(rivals[0]):
                break
        is_found = tried and tried[-1].values and tags.is_loss(tried[-1].curve)
        return tried[-1] if is_found else next(iter(tried), None)

    def training_loss(self) -> PlacedScalar | None:
        """The loss that was logged most often, and the training's rather than a validation's."""

        def order(curve: Curve) -> tuple[object, ...]:
            return not tags.is_loss(curve), tags.is_validation(curve), tags.progress_first(curve)

        placed = self.place(order=order)
        return placed if placed and placed.values and tags.is_loss(placed.curve) else None
