import type { ComponentChildren } from "preact";
import type { CheckpointRef } from "../api/types";
import { useRuns } from "../catalog/context";
import { checkpointsOf } from "../catalog/runs";
import { navigate } from "../state/location";
import type { Settings } from "../state/settings";
import { ROLE_LABELS, ROLES } from "../table/RoleFilter";
import { Segmented } from "../ui/Segmented";
import { Select } from "../ui/Select";
import type { Metric } from "./scale";
import type { Measure } from "./useMeasure";

const METRICS: Record<Metric, string> = {
  previous: "Change since previous",
  first: "Since first",
  norm: "Norm",
  zeros: "Zeros",
  run: "Against another run",
  base: "From a base",
};

const GROUPINGS: Settings["by"][] = ["variable", "scope", "component"];

/** Chooses the fixed checkpoint: a run, and then one of its checkpoints if it has several. */
function BasePicker({ base }: { base: CheckpointRef }) {
  const runs = useRuns();
  const checkpoints = checkpointsOf(runs, base.run);
  return (
    <>
      <Select
        label="base"
        options={[...runs.values()].filter((run) => run.checkpoints.length > 0)}
        describe={({ name }) => name}
        isChosen={({ name }) => name === base.run}
        onChange={({ name, newest }) => navigate({ since: [name, newest] })}
      />
      {checkpoints.length > 1 && (
        <Select
          label="at"
          options={checkpoints}
          describe={({ name }) => name}
          isChosen={({ name }) => name === base.checkpoint}
          onChange={({ name }) => navigate({ since: [base.run, name] })}
        />
      )}
    </>
  );
}

export function MapControls(props: Measure & { children: ComponentChildren }) {
  const { metrics, metric, role, by, others, against, base, children } = props;
  return (
    <div class="toolbar">
      <Segmented
        label="Measure"
        choices={METRICS}
        only={metrics}
        value={metric}
        onChange={(to) => navigate({ metric: to })}
      />
      {metric === "run" && (
        <Select
          label="run"
          options={others}
          describe={({ label }) => label}
          isChosen={(other) => other === against}
          onChange={({ run, series }) => navigate({ against: [run, series] })}
        />
      )}
      {metric === "base" && base && <BasePicker base={base} />}
      <Select
        label="of"
        options={ROLES}
        describe={(option) => ROLE_LABELS[option]}
        isChosen={(option) => option === role}
        onChange={(option) => navigate({ role: option })}
      />
      <Select
        label="by"
        options={GROUPINGS}
        describe={String}
        isChosen={(option) => option === by}
        onChange={(option) => navigate({ by: option })}
      />
      {children}
    </div>
  );
}
