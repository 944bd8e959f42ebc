import type { ComponentChildren } from "preact";
import { useAnswer, useHeld } from "../api/queries";
import type { VariableRef } from "../api/routes";
import type { Summary, VariableInfo } from "../api/types";
import { useRecordVerdict } from "../catalog/verdicts";
import { HistogramChart } from "../charts/HistogramChart";
import {
  formatIndex,
  formatInteger,
  formatNumber,
  formatPercent,
  formatValue,
  NOTHING,
} from "../lib/format";
import { Link } from "../state/Link";
import { showElement } from "../state/moves";
import type { Change } from "../state/settings";
import { Badge } from "../ui/Badge";
import { Figures } from "../ui/Figures";
import { ProblemNotice } from "../ui/Notice";
import { Progress } from "../ui/Progress";
import { isNumeric } from "./sides";
import { TensorViewer, type ViewerProps } from "./TensorViewer";
import { VariableTitle } from "./VariableTitle";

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

function Statistics({ tensor, variable: { dtype }, identity }: Props) {
  const fresh = useAnswer("summary", tensor);
  const answer = useHeld(fresh);
  const summary = answer.result?.summary;
  // The norm and counts of a sample are hidden: they do not estimate the whole variable's.
  const totals = answer.result?.sampled ? undefined : summary;
  useRecordVerdict(
    "non_finite",
    tensor.run,
    fresh.result?.summary.first_non_finite ? [tensor.checkpoint] : [],
  );
  if (answer.error)
    return <p class="statistics field-error">No statistics: {answer.error.message}</p>;
  return (
    <div class={answer.isStale ? "statistics stale" : "statistics"} aria-busy={!answer.done}>
      <Progress label="Measuring" of={[answer]} />
      <Figures
        figures={[
          ["min", formatValue(summary?.min, dtype)],
          ["max", formatValue(summary?.max, dtype)],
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

function describe({ key, name, slot, slot_of, tied_to, trainable }: VariableInfo): string {
  const facts = [
    trainable !== undefined && (trainable ? "trainable" : "not trainable"),
    slot_of && `${slot ?? "slot"} of ${slot_of}`,
    tied_to && `shares its values with ${tied_to}`,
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
