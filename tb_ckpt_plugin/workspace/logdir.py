"""The runs and event files that a search found, from which each run's event files are chosen."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from tb_ckpt_plugin.discovery.placement import LocatedCheckpoint
from tb_ckpt_plugin.discovery.places import SearchRoot
from tb_ckpt_plugin.discovery.walk import Visit
from tb_ckpt_plugin.model import names
from tb_ckpt_plugin.scalars.sources import Sources, sources_for

MembersByRun = dict[str, dict[str, LocatedCheckpoint]]


class Logdir(NamedTuple):
    run_names: Sequence[str] = ()
    #: The paths of the folders with event files, by the names that TensorBoard gives them.
    event_folders: Mapping[str, str] = {}
    #: For a run that is listed under another name, its name among `run_names`.
    aliases: Mapping[str, str] = {}
    #: The name among `run_names` of the one run that has this, if it is called by a path instead.
    own_name: str | None = None

    @classmethod
    def of(cls, runs: MembersByRun, visits: Mapping[SearchRoot, Sequence[Visit]]) -> Logdir:
        event_folders: dict[str, str] = {}
        aliases: dict[str, str] = {}
        namesakes = Counter[str]()
        for root, kept in visits.items():
            with_saves = {visit.folder.path for visit in kept if visit.sources}
            namesakes[root.name] += bool(with_saves)
            named = root
            # Roots of one name, such as `a/out` and `b/out`, must not take each other's logs.
            if with_saves and namesakes[root.name] > 1:
                named = root._replace(name=f"{root.name}#{namesakes[root.name]}")
                for run, members in runs.items():
                    if (found := next(iter(members.values()))).folder in with_saves:
                        aliases[run] = named.run_name(found.run)
            for visit in (visit for visit in kept if visit.has_events):
                name = names.printable(named.run_name(visit.parts))
                event_folders.setdefault(name, visit.folder.path)
        return cls([aliases.get(run, run) for run in runs], event_folders, aliases)

    def sources_of(self, run: str) -> Sources:
        name = self.own_name or self.aliases.get(run, run)
        return sources_for(name, self.run_names, self.event_folders)
