import { useAnswers } from "../api/queries";
import type { CheckpointRef, Histogram } from "../api/types";
import { paletteColour } from "../catalog/colours";
import { type Line as ChartLine, LineChart } from "../charts/LineChart";
import { Progress } from "../ui/Progress";
import { letterOf } from "./lineup";
import type { Line } from "./pairs";

const AT_ONCE = 2;
/** More lines than this cannot be told apart. */
const COLUMNS_PER_PAGE = 12;

/** Bins differ in width from one checkpoint to the next, so each is scaled to its own peak. */
function outline({ counts, edges }: Histogram) {
  const peak = Math.max(1, ...counts);
  return {
    x: counts.map((_, bin) => (edges[bin] ?? 0) / 2 + (edges[bin + 1] ?? 0) / 2),
    y: counts.map((count) => count / peak),
  };
}

interface Props {
  lineup: CheckpointRef[];
  line: Line;
  column: number;
}

/** The variable's distribution in A and in the columns around the active one. */
export function OverlaidHistograms({ lineup, line, column }: Props) {
  const pageOf = (one: number) => Math.floor(one / COLUMNS_PER_PAGE);
  const holders = lineup.flatMap((ref, position) => {
    if (position > 0 && pageOf(position - 1) !== pageOf(column)) return [];
    const variable =
      position === 0 ? line.rows.find((row) => row?.a)?.a : line.rows[position - 1]?.b;
    const label = letterOf(position, lineup.length);
    return variable ? { position, label, tensor: { ...ref, variable: variable.name } } : [];
  });
  const answers = useAnswers(
    "summary",
    holders.map(({ tensor }) => tensor),
    AT_ONCE,
  );
  const lines = holders.map(({ position, label }, index): ChartLine => {
    const { result, error } = answers[index] ?? {};
    const { nans = 0, infs = 0 } = result?.summary ?? {};
    return {
      label: label + (result?.sampled ? " (sampled)" : ""),
      colour: paletteColour(position),
      ...(result?.summary.min == null ? { x: [], y: [] } : outline(result.histogram)),
      fault: error
        ? { text: "unreadable", title: error.message }
        : nans + infs > 0
          ? { text: nans > 0 ? "NaN" : "Inf" }
          : null,
    };
  });
  return (
    <div class="overlaid">
      <Progress label="Measuring" of={answers} />
      <LineChart
        label="Histograms of all the checkpoints, each scaled to its peak"
        xLabel="count / peak, by value"
        lines={lines}
      />
    </div>
  );
}
