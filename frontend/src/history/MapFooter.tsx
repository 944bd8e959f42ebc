import { useMemo } from "preact/hooks";
import type { History, Scalars } from "../api/types";
import { describeValue } from "../catalog/scalars";
import { MapLegend } from "../charts/MapLegend";
import type { Scale } from "../charts/scales";
import { type Store, useStore } from "../lib/store";
import { type CellKind, cellOf, MARK_TEXTS, zeroText } from "./cells";
import type { Spot } from "./MapStrip";
import { formatMetric, isChange, type Metric } from "./scale";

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
  const swatches = useMemo(() => {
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
    <MapLegend
      {...{ scale, swatches }}
      endText={(end, isHigh) =>
        `${scale?.logarithmic ? (isHigh ? "≥ " : "≤ ") : ""}${formatMetric(metric, end)}`
      }
      pointed={spot && describe(props, spot)}
    >
      {history.columns.some(({ sampled }) => sampled) && "≈ marks what is sampled. "}
      {history.variables.length > 0 &&
        `Click a cell to open its ${isChange(metric) ? "comparison" : "values"}`}
    </MapLegend>
  );
}
