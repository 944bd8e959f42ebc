import { interpolateViridis } from "d3-scale-chromatic";
import { useMemo } from "preact/hooks";
import type { History, Scalars } from "../api/types";
import { describeValue } from "../catalog/scalars";
import { Ramp } from "../charts/Ramp";
import { type Store, useStore } from "../lib/store";
import { type CellKind, cellOf, MARK_TEXTS, zeroText } from "./cells";
import type { Spot } from "./MapStrip";
import { formatMetric, isChange, type Metric, type Scale } from "./scale";

interface Props {
  history: History;
  metric: Metric;
  scale: Scale | null;
  scalars: Scalars | null;
  cursor: Store<Spot | null>;
}

function describe({ history, metric, scalars }: Props, spot: Spot): string {
  const column = history.columns[spot.column];
  if (!column) return "";
  const { step, checkpoint, problem } = column;
  const value =
    problem?.message ?? (cellOf(column, spot.variable, metric).text || "nothing to show");
  const logged = scalars?.saves.find((save) => save.checkpoint === checkpoint);
  const beside = scalars && logged ? ` · ${describeValue(scalars, logged)}` : "";
  return `${step === null ? checkpoint : `step ${step}`}: ${value}${beside} · ${history.variables[spot.variable]}`;
}

/** The map's legend, and what the cell under the cursor holds. */
export function MapFooter(props: Props) {
  const { history, metric, scale, cursor } = props;
  const spot = useStore(cursor);
  const keys = useMemo(() => {
    const kinds = new Set<CellKind>();
    for (const column of history.columns) {
      history.variables.forEach((_, variable) => {
        if (!column.values?.[variable] || column.marks[variable])
          kinds.add(cellOf(column, variable, metric).kind);
      });
    }
    const texts = {
      zero: zeroText(metric),
      unseen: "0 in the sample",
      blank: isChange(metric) ? "nothing to compare" : "no value",
      ...MARK_TEXTS,
    };
    return Object.entries(texts).filter(([kind]) => kinds.has(kind as CellKind));
  }, [history, metric]);
  return (
    <div class="map-footer">
      <div class="legend">
        {scale && (
          <span class="legend-entry">
            {scale.logarithmic && "≤ "}
            {formatMetric(metric, scale.low)}
            <Ramp colourAt={interpolateViridis} />
            {scale.logarithmic && "≥ "}
            {formatMetric(metric, scale.high)}
            {scale.logarithmic && " (log)"}
          </span>
        )}
        {history.columns.some(({ sampled }) => sampled) && (
          <span class="legend-entry">≈ sampled</span>
        )}
        {keys.map(([kind, text]) => (
          <span key={kind} class="legend-entry">
            <span class={`map-cell swatch ${kind}`} />
            {text}
          </span>
        ))}
      </div>
      <output class={spot ? "readout" : "readout muted"} aria-label="Cell">
        {spot
          ? describe(props, spot)
          : history.variables.length > 0 &&
            `Click a cell to open its ${isChange(metric) ? "comparison" : "values"}`}
      </output>
    </div>
  );
}
