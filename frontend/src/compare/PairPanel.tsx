import type { ComponentChildren } from "preact";
import { useAnswer, useHeld } from "../api/queries";
import type { PairRow } from "../api/types";
import { HistogramChart } from "../charts/HistogramChart";
import { isDequantized } from "../derived/recipes";
import {
  formatCosine,
  formatDecibels,
  formatIndex,
  formatInteger,
  formatNumber,
  formatPercent,
} from "../lib/format";
import { Link } from "../state/Link";
import { showElement } from "../state/moves";
import { type Figure, Figures } from "../ui/Figures";
import { Progress } from "../ui/Progress";
import { isNumeric } from "../viewer/sides";
import { TensorViewer, type ViewerProps } from "../viewer/TensorViewer";
import { VariableTitle } from "../viewer/VariableTitle";
import { StatusBadge } from "./ChangeCell";

/** `variable` is A's. */
interface Props extends ViewerProps {
  row: PairRow;
  children?: ComponentChildren;
}

function DifferenceFigures({ tensor, row, identity }: Props) {
  // The pair is measured separately, because the table may not reach this row for a while.
  const ahead = useAnswer("difference", tensor, row.status === null);
  const delta = useHeld(useAnswer("summary", { ...tensor, side: "delta" }));
  const difference = row.size === null ? ahead.result : row;
  const jump = (index: number[]) => (
    <Link to={{ ...identity, ...showElement(index) }}>{formatIndex(index)}</Link>
  );
  const firstNonFinite = delta.result?.summary.first_non_finite;
  const figures: Figure[] = [
    ["‖Δ‖ / ‖A‖", formatPercent(difference?.rel_l2)],
    [
      "max |Δ|",
      <>
        {formatNumber(difference?.max_abs, 3)}
        {difference?.max_index?.length && Number(difference.max_abs) > 0 ? (
          <> at {jump(difference.max_index)}</>
        ) : null}
      </>,
    ],
    ["cosine", formatCosine(difference?.cosine)],
    [
      "changed",
      formatPercent(difference?.size ? (difference.changed ?? 0) / difference.size : null),
    ],
  ];
  if ([tensor, { derive: tensor.derive_b }].some(isDequantized)) {
    figures.splice(1, 0, ["SNR", formatDecibels(Number(difference?.rel_l2))]);
  }
  if (difference?.non_finite) {
    figures.push([
      "NaN / Inf",
      <>
        <span class="alarming">{formatInteger(difference.non_finite)}</span>
        {firstNonFinite && <> from {jump(firstNonFinite)}</>}
      </>,
    ]);
  }
  const error = delta.error ?? (row.status === null ? ahead.error : null);
  if (error) return <p class="statistics field-error">No statistics: {error.message}</p>;
  return (
    <div class={delta.isStale ? "statistics stale" : "statistics"} aria-busy={!delta.done}>
      <Progress label="Measuring" of={[delta]} />
      <Figures figures={figures} />
      <HistogramChart of={delta} subject="Δ" colour="change" />
    </div>
  );
}

function describe({ a, b, inferred, reason, note, hint }: PairRow): string {
  const facts = [
    hint,
    a?.name !== b?.name && `paired with ${b?.name}`,
    reason && (inferred ? `inferred: ${reason}` : reason),
    b && `${a?.shape}` !== `${b.shape}` && `B is ${formatIndex(b.shape)}`,
    note,
  ];
  return facts.filter(Boolean).join(" · ");
}

/** A pair of variables: how they differ, and A, B and Δ on one window. */
export function PairPanel(props: Props) {
  const { tensor, row, variable, identity, stepping, children } = props;
  return (
    <>
      <VariableTitle variable={variable} subtitle={describe(row)}>
        {row.status && <StatusBadge status={row.status} />}
      </VariableTitle>
      {isNumeric(variable.dtype) && <DifferenceFigures {...props} />}
      {children}
      <TensorViewer {...{ tensor, variable, identity, stepping }} />
    </>
  );
}
