import type { ComponentChildren } from "preact";
import { fetchResult, useAnswer, useHeld } from "../api/queries";
import type { VariableRef } from "../api/routes";
import type { ListedVariable, Summary } from "../api/types";
import { useRuns } from "../catalog/context";
import { useRecordFault } from "../catalog/faults";
import { HistogramChart } from "../charts/HistogramChart";
import { partNames, recipeOf } from "../derived/recipes";
import {
  formatIndex,
  formatInteger,
  formatNumber,
  formatPercent,
  formatValue,
  NOTHING,
} from "../lib/format";
import { Link } from "../state/Link";
import { currentSettings, navigate } from "../state/location";
import { showElement } from "../state/moves";
import type { Change } from "../state/settings";
import { Action } from "../ui/Action";
import { Badge } from "../ui/Badge";
import { Figures } from "../ui/Figures";
import { ProblemNotice } from "../ui/Notice";
import { Progress } from "../ui/Progress";
import { isNumeric } from "./sides";
import { TensorViewer, type ViewerProps } from "./TensorViewer";
import { VariableTitle } from "./VariableTitle";

const PLACE_KEYS = ["view", "run", "checkpoint", "compare", "variable"] as const;

function NonFinite({ summary, identity }: { summary: Summary; identity: Change }) {
  const { nans, infs, first_non_finite: first } = summary;
  if (nans + infs === 0) return "0";
  return (
    <>
      <span class="alarming">
        {formatInteger(nans)} / {formatInteger(infs)}
      </span>
      {first && (
        <>
          {" "}
          from <Link to={{ ...identity, ...showElement(first) }}>{formatIndex(first)}</Link>
        </>
      )}
    </>
  );
}

type ExtremeProps = Pick<Props, "tensor" | "identity"> & { target: "min" | "max"; text: string };

/** Leads to the smallest or largest element. Finding it takes another read, so it waits for a click. */
function Extreme({ tensor, identity, target, text }: ExtremeProps) {
  const runs = useRuns();
  const show = async () => {
    const before = currentSettings();
    const { index } = await fetchResult("locate", { ...tensor, target }, runs);
    // A slow search must not pull the user back from wherever they have gone since.
    const hasStayed = PLACE_KEYS.every((key) => currentSettings()[key] === before[key]);
    if (index && hasStayed) navigate({ ...identity, ...showElement(index) });
  };
  return <Action label={text} name={`${text}: show the ${target}`} run={show} />;
}

function Statistics({ tensor, variable: { dtype }, identity }: Props) {
  const fresh = useAnswer("summary", tensor);
  const answer = useHeld(fresh);
  const summary = answer.result?.summary;
  // The norm and counts of a sample are hidden: they do not estimate the whole variable's.
  const totals = answer.result?.sampled ? undefined : summary;
  useRecordFault(
    "non_finite",
    tensor.run,
    // Only History can tell an Inf that is a fault from a mask. The NaN of a merged
    // weight may come from its base.
    fresh.result?.summary.nans && !recipeOf(tensor.derive).merge ? [tensor.checkpoint] : [],
  );
  const extreme = (target: "min" | "max") => {
    const text = formatValue(summary?.[target], dtype);
    return totals?.[target] == null ? text : <Extreme {...{ tensor, identity, target, text }} />;
  };
  if (answer.error)
    return <p class="statistics field-error">No statistics: {answer.error.message}</p>;
  return (
    <div class={answer.isStale ? "statistics stale" : "statistics"} aria-busy={!answer.done}>
      <Progress label="Measuring" of={[answer]} />
      <Figures
        figures={[
          ["min", extreme("min")],
          ["max", extreme("max")],
          ["mean", formatNumber(summary?.mean, 3)],
          ["std", formatNumber(summary?.std, 3)],
          ["L2 norm", formatNumber(totals?.l2)],
          ["zeros", formatPercent(summary?.size ? summary.zeros / summary.size : null)],
          [
            "NaN / Inf",
            totals ? <NonFinite key="" summary={totals} identity={identity} /> : NOTHING,
          ],
        ]}
      />
      {answer.result?.sampled && <Badge tone="warning">sampled</Badge>}
      <HistogramChart of={answer} subject={dtype.startsWith("complex") ? "magnitudes" : "values"} />
    </div>
  );
}

function describe(variable: ListedVariable): string {
  const { key, name, slot, slot_of, slot_guess, tied_to, trainable, made_of } = variable;
  const facts = [
    trainable !== undefined && (trainable ? "trainable" : "not trainable"),
    slot_of && `${slot ?? "slot"} of ${slot_of}`,
    slot_guess && `a guess, from ${slot_guess}`,
    tied_to && `shares its values with ${tied_to}`,
    made_of && `from ${partNames(name, made_of).join(", ")}`,
    key !== name && `key ${key}`,
  ];
  return facts.filter(Boolean).join(" · ");
}

interface Props extends ViewerProps {
  tensor: VariableRef;
  /** Shown under the title. */
  children?: ComponentChildren;
}

/** One variable: what it is, its statistics and its values. */
export function VariablePanel({ children, ...props }: Props) {
  const { variable } = props;
  return (
    <>
      <VariableTitle variable={variable} subtitle={describe(variable)} />
      {children}
      {variable.problem ? (
        <ProblemNotice problem={variable.problem} />
      ) : (
        <>
          {isNumeric(variable.dtype) && variable.shape.length > 0 && <Statistics {...props} />}
          <TensorViewer {...props} />
        </>
      )}
    </>
  );
}
