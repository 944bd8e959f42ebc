import { useState } from "preact/hooks";
import { download } from "../api/download";
import { askingFor } from "../api/efforts";
import { isBusy, useAnswer, useHeld } from "../api/queries";
import type { CheckpointRef, Sweep } from "../api/types";
import { ViewBar } from "../app/ViewBar";
import { useRuns } from "../catalog/context";
import { sameCheckpoint } from "../catalog/runs";
import { lineUp } from "../compare/lineup";
import { DerivedBar } from "../derived/DerivedBar";
import { useDerived } from "../derived/useDerived";
import { ScanBar } from "../scans/ScanBar";
import { navigate, useSettings } from "../state/location";
import { Action } from "../ui/Action";
import { Pending } from "../ui/Notice";
import { Progress } from "../ui/Progress";
import { Select } from "../ui/Select";
import { Verdict } from "../ui/Verdict";
import { DistanceMatrix } from "./DistanceMatrix";
import { PathMap } from "./PathMap";
import { picksFor } from "./picks";
import { RunTable } from "./RunTable";
import { ShowSwitch } from "./ShowSwitch";
import "./sweep.css";

const DOING = "Comparing the runs";

function SavePicker({ sweep, lineup }: { sweep: Sweep; lineup: CheckpointRef[] }) {
  const picks = picksFor(useRuns(), sweep.rows);
  // The newest saves may be the best too, and then the label that was chosen stays.
  const [label, setLabel] = useState<string | null>(null);
  if (picks.length === 0) return null;
  const fitting = picks.filter((pick) =>
    lineup.every((ref, at) => sameCheckpoint(ref, pick.lineup[at] ?? ref)),
  );
  const chosen = fitting.find((pick) => pick.label === label) ?? fitting[0];
  return (
    <Select
      label="Saves"
      options={chosen ? picks : [{ label: "As chosen", lineup }, ...picks]}
      describe={(pick) => pick.label}
      isChosen={(pick) => pick === chosen || !chosen}
      onChange={(pick) => {
        setLabel(pick.label);
        navigate({ ...lineUp(pick.lineup), show: "models" });
      }}
    />
  );
}

/** Many runs as whole models: a table, their distances, and their paths through weight space. */
export function SweepView({ lineup }: { lineup: CheckpointRef[] }) {
  const runs = useRuns();
  const { scalar, placement } = useSettings("scalar", "placement");
  const derived = useDerived(lineup);
  const request = {
    lineup: (derived.refs ?? []).map(({ run, checkpoint, derive }): [string, string, string] => [
      run,
      checkpoint,
      derive ?? "",
    ]),
    source: scalar?.[0],
    tag: scalar?.[1],
    placements: placement,
  };
  const answer = useHeld(useAnswer("sweep", request, derived.refs !== null));
  const sweep = answer.result;
  const save = () =>
    download("sweep_file", { ...request, ...askingFor("sweep", request) }, runs, "runs.csv");

  return (
    <>
      <ViewBar />
      <DerivedBar derived={derived} />
      <div class="view">
        <Progress label={DOING} of={[answer]} />
        <div class={answer.isStale ? "sweep stale" : "sweep"} aria-busy={isBusy(answer)}>
          <Verdict text={sweep?.verdict ?? (answer.error ? "No comparison" : "Comparing…")} />
          <ScanBar
            subject={sweep?.matrix ? "Drawing the paths and checking every save" : DOING}
            of={[answer]}
          />
          <div class="toolbar">
            <ShowSwitch lineup={lineup} value="models" />
            {sweep && <SavePicker {...{ sweep, lineup }} />}
            <span class="actions">
              <Action label="CSV" name="Export the runs as CSV" run={save} />
            </span>
          </div>
          {sweep ? (
            <>
              <RunTable sweep={sweep} />
              <div class="sweep-figures">
                {sweep.matrix && <DistanceMatrix matrix={sweep.matrix} rows={sweep.rows} />}
                {sweep.paths && <PathMap paths={sweep.paths} rows={sweep.rows} />}
              </div>
            </>
          ) : (
            <Pending answer={answer} doing={DOING} />
          )}
        </div>
      </div>
    </>
  );
}
