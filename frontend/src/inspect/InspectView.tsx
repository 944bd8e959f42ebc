import { useMemo, useState } from "preact/hooks";
import { useAnswer, useHeld, withContext } from "../api/queries";
import type { CheckpointRef, ListedVariable } from "../api/types";
import { ViewBar } from "../app/ViewBar";
import { useRuns } from "../catalog/context";
import { findCheckpoint } from "../catalog/runs";
import { DerivedBar } from "../derived/DerivedBar";
import { useDerived } from "../derived/useDerived";
import { formatCount } from "../lib/format";
import { ModelPanel } from "../model/ModelPanel";
import { useShowsModel } from "../model/ModelRow";
import { useSettings } from "../state/location";
import { rolesOf } from "../table/RoleFilter";
import { Button } from "../ui/Button";
import { Name } from "../ui/Name";
import { Notice, Pending } from "../ui/Notice";
import { Progress } from "../ui/Progress";
import { Split } from "../ui/Split";
import { VariablePanel } from "../viewer/VariablePanel";
import { DetailsDialog } from "./DetailsDialog";
import { defaultVariable, withRole } from "./inventory";
import { VariableList } from "./VariableList";
import "./inspect.css";

const NO_VARIABLES: ListedVariable[] = [];

export function InspectView({ at }: { at: CheckpointRef }) {
  const settings = useSettings("variable", "role", "checkpoint");
  const [showsDetails, setShowsDetails] = useState(false);
  const derived = useDerived([at]);
  const ref = derived.refs?.[0] ?? at;
  const answer = useAnswer("variables", ref, derived.refs !== null);
  // The previous step's listing stays while the next one loads, so the slider stays mounted.
  const shown = useHeld(withContext(answer, { at: ref }), at.run).result;
  const checkpoint = findCheckpoint(useRuns(), at);
  const variables = shown?.value.variables ?? NO_VARIABLES;

  const weights = useMemo(() => withRole(variables, "weight"), [variables]);
  const { count = null, note = null } = shown?.value.parameters ?? {};
  const role = settings.role === "weight" && weights.length === 0 ? "all" : settings.role;
  const named = useMemo(
    () =>
      variables.find(({ name }) => name === settings.variable) ??
      variables.find(({ key }) => key === settings.variable),
    [variables, settings.variable],
  );
  const fallback = useMemo(
    () => defaultVariable(weights) ?? defaultVariable(variables),
    [weights, variables],
  );
  const selected = named ?? fallback;
  const showsModel = useShowsModel() && variables.length > 1;

  const content = () => {
    if (!shown) return <Pending answer={answer} doing="Reading the list of variables" />;
    if (!selected) return <Notice title="This checkpoint holds no variables" />;
    return (
      <Split
        left={
          <>
            {settings.checkpoint !== null && settings.checkpoint !== at.checkpoint && (
              <p class="banner">
                {settings.checkpoint} has been deleted, so this is the newest save.
              </p>
            )}
            {checkpoint?.problem && <p class="banner">{checkpoint.problem.message}</p>}
            <VariableList
              at={shown.at}
              totals={shown.value.totals}
              {...{ variables, role }}
              selected={showsModel ? null : selected}
            />
          </>
        }
        right={
          showsModel ? (
            <ModelPanel route="model" request={{ ...shown.at, roles: rolesOf(role) }} />
          ) : (
            <VariablePanel
              key={JSON.stringify([at.run, selected.name])}
              tensor={{ ...shown.at, variable: selected.name }}
              variable={selected}
              identity={{ ...at, variable: selected.name }}
              stepping={{ label: "step", at, moveTo: (ref) => ref }}
            >
              {!named && settings.variable !== null && (
                <p class="banner">
                  This checkpoint has no variable named “{settings.variable}”, so this is its
                  largest.
                </p>
              )}
            </VariablePanel>
          )
        }
      />
    );
  };

  return (
    <>
      <ViewBar>
        {at.run !== "." && (
          <>
            <Name text={at.run} /> ·{" "}
          </>
        )}
        <Name text={at.checkpoint} />
        {shown && checkpoint && (
          <>
            {" "}
            ·{" "}
            <span title={note ?? undefined}>
              {count === null
                ? "quantised"
                : `${formatCount(count)} parameter${count === 1 ? "" : "s"}`}
            </span>
            <Button onClick={() => setShowsDetails(true)}>Details</Button>
            {showsDetails && (
              <DetailsDialog {...{ at, checkpoint }} onClose={() => setShowsDetails(false)} />
            )}
          </>
        )}
      </ViewBar>
      <DerivedBar derived={derived} />
      <div class="view">
        {shown && <Progress label="Reading the list of variables" of={[answer]} />}
        {content()}
      </div>
    </>
  );
}
