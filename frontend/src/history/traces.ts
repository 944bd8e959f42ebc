/** A statistic of one variable through the checkpoints of several runs, as lines. */
import type { Summary, TracePoint } from "../api/types";
import { finite } from "../lib/numbers";
import type { Settings } from "../state/settings";

export type Statistic = Settings["statistic"];

export const STATISTICS: Record<Statistic, string> = {
  l2: "L2 norm",
  mean: "mean",
  std: "standard deviation",
  min: "minimum",
  max: "maximum",
  zeros: "share of zeros",
};

function statisticOf(summary: Summary, statistic: Statistic): number | null {
  if (summary.min === null) return null;
  return statistic === "zeros" ? summary.zeros / summary.size : finite(summary[statistic]);
}

/** Steps and save counters cannot share an axis, so a plot by step omits points without one. */
export function traceLine(points: TracePoint[], statistic: Statistic, byStep: boolean) {
  const placed = points.flatMap(({ step, summary, is_faulty: broken }, position) => {
    const x = byStep ? step : position + 1;
    return x === null ? [] : { x, broken, y: broken ? null : statisticOf(summary, statistic) };
  });
  const alarms = placed.filter(({ broken }) => broken).map(({ x }) => x);
  return { x: placed.map(({ x }) => x), y: placed.map(({ y }) => y), alarms };
}
