/** What History's map measures: the link's choice if it fits the series, and else a default. */
import { useMemo } from "preact/hooks";
import type { SeriesRef } from "../api/routes";
import type { CheckpointRef } from "../api/types";
import { useRuns } from "../catalog/context";
import { inRun, newestRef, type Runs, seriesCheckpoints, seriesNames } from "../catalog/runs";
import { useRelatives } from "../catalog/useRelatives";
import type { TextPair } from "../state/codecs";
import { useSettings } from "../state/location";
import type { Metric } from "./scale";

function otherSeries(runs: Runs, own: SeriesRef) {
  return [...runs.values()]
    .flatMap((run) =>
      seriesNames(run).map((series, _, all) => ({
        run: run.name,
        series,
        label: all.length > 1 ? inRun(run.name, series) : run.name,
      })),
    )
    .filter(({ run, series }) => run !== own.run || series !== own.series);
}

/** The checkpoint in the link, else a run of one save, as a pretrained model is, else the first. */
function baseFor(runs: Runs, own: SeriesRef, linked: TextPair | null): CheckpointRef | null {
  if (linked) return { run: linked[0], checkpoint: linked[1] };
  const others = [...runs.values()].filter(({ name }) => name !== own.run);
  const [first] = seriesCheckpoints(runs, own);
  const single = newestRef(others.find(({ checkpoints }) => checkpoints.length === 1));
  return single ?? (first ? { run: own.run, checkpoint: first.name } : null);
}

export type Measure = ReturnType<typeof useMeasure>;

/** `count` is the number of checkpoints on the map. `metrics` are those that apply to it. */
export function useMeasure(series: SeriesRef, count: number) {
  const runs = useRuns();
  const settings = useSettings("metric", "against", "since", "by", "role");
  const { run } = series;
  const others = useMemo(() => otherSeries(runs, series), [runs, series]);
  const last = seriesCheckpoints(runs, series).at(-1);
  const relative = useRelatives(last && { run, checkpoint: last.name }).result?.runs[0];
  const [againstRun, againstSeries] = settings.against ?? [];
  const against =
    others.find((other) => other.run === againstRun && other.series === againstSeries) ??
    others.find((other) => other.run === relative?.run && other.series === relative.series) ??
    others[0];
  const base = baseFor(runs, series, settings.since);
  const metrics: Metric[] = [
    ...(count > 1 ? (["previous", "first"] as const) : []),
    "norm",
    "zeros",
    ...(against ? (["run"] as const) : []),
    ...(base ? (["base"] as const) : []),
  ];
  const metric = metrics.find((one) => one === settings.metric) ?? metrics[0] ?? "norm";
  const role = settings.role === "all" ? "weight" : settings.role;
  return { metrics, metric, role, by: settings.by, others, against, base };
}
