import { useState } from "preact/hooks";
import type { CheckpointRef } from "../api/types";
import { ViewBar } from "../app/ViewBar";
import { useRuns } from "../catalog/context";
import { findCheckpoint, inRun, newestRef, seriesCheckpoints, seriesNames } from "../catalog/runs";
import { plural } from "../lib/format";
import { useStable } from "../lib/hooks";
import { usePinned, useSettings } from "../state/location";
import { Name } from "../ui/Name";
import { Notice } from "../ui/Notice";
import { SeriesHistory } from "./SeriesHistory";
import "./history.css";

/** The history of the series that `at` belongs to. */
export function HistoryView({ at }: { at: CheckpointRef }) {
  const runs = useRuns();
  const run = runs.get(at.run);
  const linked = useSettings("series", "checkpoint");
  const name = (findCheckpoint(runs, at) ?? findCheckpoint(runs, newestRef(run) ?? at))?.series;
  const series = useStable(name === undefined ? null : { run: at.run, series: name });
  const [mapped, setMapped] = useState<{ of: unknown; series: string; count: number } | null>(null);
  const shown = mapped?.of === series ? mapped : null;
  const count = shown?.count ?? (series ? seriesCheckpoints(runs, series).length : 0);
  const hasSeveral = run !== undefined && seriesNames(run).length > 1;
  // A link must find its series even after the trainer has deleted the linked checkpoint.
  const isReplaced = linked.checkpoint !== null && linked.checkpoint !== at.checkpoint;
  usePinned(
    name !== undefined && (linked.series !== name || isReplaced)
      ? { series: name, ...(isReplaced && at) }
      : null,
  );
  return (
    <>
      <ViewBar>
        <Name
          text={
            name && (hasSeveral || at.run === ".") ? inRun(at.run, shown?.series ?? name) : at.run
          }
        />
        {series && (
          <>
            · <span>{plural(count, "checkpoint")}</span>
          </>
        )}
      </ViewBar>
      {series ? (
        <SeriesHistory
          key={JSON.stringify(series)}
          {...{ series, count }}
          onMapped={(map) => setMapped({ ...map, of: series })}
        />
      ) : (
        <Notice title="Gone">
          <p>The run “{at.run}” has no checkpoints now. Choose another on the left.</p>
        </Notice>
      )}
    </>
  );
}
