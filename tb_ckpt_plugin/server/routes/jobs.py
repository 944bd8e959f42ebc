"""Routes that serve the other routes' slow and large answers."""

from tb_ckpt_plugin.model.text import Record
from tb_ckpt_plugin.server.query import Services
from tb_ckpt_plugin.server.responses import Download


class PartRef(Record, frozen=True):
    digest: str


class HaltRef(Record, frozen=True):
    """With `pause`, the next poll goes on from the very same place."""

    job: tuple[str, ...]
    pause: bool = False


def part(services: Services, ref: PartRef) -> Download:
    return Download(services.parts.gzipped(ref.digest), None, "json", is_gzipped=True)


def halt(services: Services, ref: HaltRef) -> Download:
    services.jobs.halt(ref.job, pause=ref.pause)
    return Download(b"{}", None, "json")
