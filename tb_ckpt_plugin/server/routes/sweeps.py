"""Routes about many runs at once."""

from collections.abc import Hashable

from tb_ckpt_plugin.questions import sweep as sweeping
from tb_ckpt_plugin.questions.runs import checkpoint_in
from tb_ckpt_plugin.questions.sweep import Member, Sweep
from tb_ckpt_plugin.server.query import Services, Work
from tb_ckpt_plugin.server.responses import Download
from tb_ckpt_plugin.workspace.jobs import Slow


class SweepRef(sweeping.SweepRequest, frozen=True, kw_only=True):
    """`lineup` has a run and a checkpoint for each row, the baseline first, and then how
    its weights are derived, or "" for the stored ones."""

    lineup: tuple[tuple[str, str, str], ...]


def _members(services: Services, ref: SweepRef) -> list[Member]:
    # A damaged checkpoint keeps its row, so it is not opened here.
    runs = [(services.run(run, derive), name) for run, name, derive in ref.lineup]
    return [Member(run, checkpoint_in(run, name)) for run, name in runs]


def sweep(services: Services, ref: SweepRef) -> Slow[Sweep]:
    members = _members(services, ref)
    answer = services.poll(*_job(members, ref))
    return (
        answer.map(lambda found: sweeping.relisted(found, members, ref)) if answer.done else answer
    )


def sweep_file(services: Services, ref: SweepRef) -> Download:
    """A scan that waits for the user's choice is exported as far as it got."""
    members = _members(services, ref)
    answer = services.poll(*_job(members, ref))
    found = (
        answer.result if answer.estimate and answer.result else services.finish(*_job(members, ref))
    )
    return Download(sweeping.as_csv(sweeping.relisted(found, members, ref)).encode(), "runs", "csv")


def _job(members: list[Member], ref: SweepRef) -> tuple[Hashable, Work[Sweep]]:
    key = ("sweep", ref, *(member.run.version for member in members))
    return key, lambda scanner, publish: sweeping.sweep(members, ref, scanner, publish)
