"""One cause is one finding, however many rules see it."""

from collections import defaultdict
from collections.abc import Sequence

from tb_ckpt_plugin import words
from tb_ckpt_plugin.analysis.health.finding import Finding, extended
from tb_ckpt_plugin.model.save import Save

#: Signs of a training that diverges. The one that places its start is reported, and names the rest.
SYMPTOMS = {
    "norm_jump": "a jump of the norms",
    "update_spike": "a spike of the update",
    "norm_growth": "steady growth of the norms",
    "moment_spike": "a spike of the second moment",
    "implausible_values": "implausible values",
    "dead_units": "dead units",
    "loss": "a diverging loss",
}
_STILL = ("never_changed", "stopped_changing", "all_zero")
#: A kind of finding -> the kinds that are left out if they are only about its variables.
_EXPLAINS = {
    "hollow": (*_STILL, "shape_changed"),
    "blank": (*_STILL, "norm_jump"),
    **dict.fromkeys(("idle_adapter", "rounded_away", "non_finite", "dead_units"), _STILL),
}
#: A kind of finding -> the kinds that are left out whatever their variables.
_HIDES = {
    "moment_spike": ("dead_units",),  # After a huge gradient, every later one looks like none.
    "idle_adapter": ("identical_save", "only_statistics"),
    "blank": ("all_zero",),
}


class Causes:
    def __init__(self, findings: Sequence[Finding], saves: Sequence[Save]) -> None:
        self._saves = saves
        self._positions = {part.name: i for i, save in enumerate(saves) for part in save.parts}
        hidden = {kind for found in findings for kind in _HIDES.get(found.kind, ())}
        explained = defaultdict(set)
        for found in findings:
            for kind in _EXPLAINS.get(found.kind, ()):
                explained[kind].update(found.variables)
        distinct = (
            found
            for found in findings
            if found.kind not in hidden
            and not (found.kind in explained and explained[found.kind].issuperset(found.variables))
        )
        self.findings = sorted(distinct, key=self.position)

    def position(self, found: Finding) -> int:
        return self._positions[found.checkpoint]

    def is_run_up(self, found: Finding) -> bool:
        """Whether it is the growth in the last save before a run blew up into NaN.

        That save's weights are still of their usual size, so it is offered to resume from.
        """
        if found.kind not in ("update_spike", "norm_growth"):
            return False
        blow_ups = [f for f in self.findings if f.kind in ("norm_jump", "non_finite")]
        if not any(each.kind == "non_finite" for each in blow_ups):
            return False
        start, end = self.position(found), self.position(blow_ups[0])
        return start < end and not any(save.is_periodic for save in self._saves[start + 1 : end])

    def places_trouble(self, found: Finding) -> bool:
        """The weights place it better than a loss does, which may lead or lag them."""
        if found.kind != "loss":
            return found.severity != "info" and not self.is_run_up(found)
        has_other = any(
            f.kind in (*SYMPTOMS, "non_finite") for f in self.findings if f is not found
        )
        step = self._saves[self.position(found)].model.step
        return not has_other and (found.step or 0) <= (step or 0)

    def merged(self) -> list[Finding]:
        symptoms = [found for found in self.findings if found.kind in SYMPTOMS]
        symptoms.sort(key=lambda found: (not self.places_trouble(found), found.kind == "loss"))
        rest = [found for found in self.findings if found.kind not in SYMPTOMS]
        if not symptoms:
            return rest
        lead = symptoms[0]
        non_finite = next((found for found in rest if found.kind == "non_finite"), None)
        if non_finite and not self.places_trouble(lead):
            lead = non_finite
        signs = {
            SYMPTOMS[found.kind]: "" if found.step is None else f" at step {found.step:,}"
            for found in symptoms[::-1]
            if found.kind != lead.kind
        }
        listed = words.listed([sign + when for sign, when in signs.items()][::-1], len(SYMPTOMS))
        told = extended(lead, f" The run also shows {listed}." if signs else "")
        return [told, *(found for found in rest if found is not lead)]
