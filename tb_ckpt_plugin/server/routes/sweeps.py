"""Routes about many runs at once."""

from collections.abc import Hashable

from tb_ckpt_plugin.errors import NotFound
from tb_ckpt_plugin.questions import sweep as sweeping
from tb_ckpt_plugin.questions.sweep import Member, Sweep
from tb_ckpt_plugin.server.query import Services, Work
from tb_ckpt_plugin.server.responses import Download
from tb_ckpt_plugin.workspace.jobs import Slow


class SweepRef(sweeping.SweepRequest, frozen=True, kw_only=True):
    """`lineup` has a run and a checkpoint for each row, the baseline first, and then how
    its weights are derived, or "" for the stored ones."""

    lineup: tuple[tuple[str, str, str], ...]


def _job(services: Services, ref: SweepRef) -> tuple[Hashable, Work[Sweep]]:
    members = []
    for run_name, name, derive in ref.lineup:
        run = services.run(run_name, derive)
        # A damaged checkpoint keeps its row, so it is not opened here.
        checkpoint = next((each for each in run.checkpoints if each.name == name), None)
        if checkpoint is None:
            raise NotFound(f"run {run_name!r} has no checkpoint {name!r}")
        members.append(Member(run, checkpoint))
    key = ("sweep", ref, *(member.run.version for member in members))
    return key, lambda scanner, publish: sweeping.sweep(members, ref, scanner, publish)


def sweep(services: Services, ref: SweepRef) -> Slow[Sweep]:
    return services.poll(*_job(services, ref))


def sweep_file(services: Services, ref: SweepRef) -> Download:
    """A scan that waits for the user's choice is exported as far as it got."""
    job = _job(services, ref)
    answer = services.poll(*job)
    found = answer.result if answer.estimate and answer.result else services.finish(*job)
    return Download(sweeping.as_csv(found).encode(), "runs", "csv")
