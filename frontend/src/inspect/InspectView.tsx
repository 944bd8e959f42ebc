import { useMemo, useRef, useState } from "preact/hooks";
import { useAnswer } from "../api/queries";
import type { CheckpointRef, ListedVariable, Listing } from "../api/types";
import { ViewBar } from "../app/ViewBar";
import { useRuns } from "../catalog/context";
import { findCheckpoint } from "../catalog/runs";
import { DerivedBar } from "../derived/DerivedBar";
import { useDerived } from "../derived/useDerived";
import { formatCount } from "../lib/format";
import { ModelPanel } from "../model/ModelPanel";
import { useShowsModel } from "../model/ModelRow";
import { useSettings } from "../state/location";
import { ROLES } from "../table/RoleFilter";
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

/** Keeps the previous step's listing while the next one loads, so the slider stays mounted. */
function useListing(at: CheckpointRef, isNamed: boolean) {
  const answer = useAnswer("variables", at, isNamed);
  const held = useRef<{ at: CheckpointRef; listing: Listing } | null>(null);
  if (answer.done || held.current?.at.run !== at.run) {
    held.current = answer.result && { at, listing: answer.result };
  }
  return { answer, shown: held.current };
}

export function InspectView({ at }: { at: CheckpointRef }) {
  const settings = useSettings("variable", "role", "checkpoint");
  const [showsDetails, setShowsDetails] = useState(false);
  const derived = useDerived([at]);
  const { answer, shown } = useListing(derived.refs?.[0] ?? at, derived.refs !== null);
  const checkpoint = findCheckpoint(useRuns(), at);
  const variables = shown?.listing.variables ?? NO_VARIABLES;

  const weights = useMemo(() => withRole(variables, "weight"), [variables]);
  const { count = null, note = null } = shown?.listing.parameters ?? {};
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
              {...{ variables, role }}
              selected={showsModel ? null : selected}
            />
          </>
        }
        right={
          showsModel ? (
            <ModelPanel
              route="model"
              request={{ ...shown.at, roles: role === "all" ? [...ROLES] : [role] }}
            />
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
            <button type="button" class="button" onClick={() => setShowsDetails(true)}>
              Details
            </button>
            {showsDetails && (
              <DetailsDialog
                at={at}
                checkpoint={checkpoint}
                listing={shown.listing}
                onClose={() => setShowsDetails(false)}
              />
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
