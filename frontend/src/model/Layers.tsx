import { max } from "d3-array";
import { useMemo, useState } from "preact/hooks";
import type { FigureChoice, Grid, GridCell, Overview } from "../api/types";
import { MapLegend } from "../charts/MapLegend";
import type { Scale } from "../charts/scales";
import { createStore, type Store, useStore } from "../lib/store";
import { navigate } from "../state/location";
import { showVariable } from "../state/moves";
import type { Change } from "../state/settings";
import { Button } from "../ui/Button";
import { colourOf, faultsOf, figureOf, formatFigure, scaleFor, type Unit } from "./cells";
import { DepthChart } from "./DepthChart";
import { LayerGrid, type Spot } from "./LayerGrid";
import { ScopeList } from "./ScopeList";

/** Opens the cell's variable or, if it stands for several, searches the table for `words`. */
function opening({ variable, selection, count, marks }: GridCell, words: string): Change {
  if (!variable) return { search: words };
  const isOnlyInB = marks?.only_b !== undefined && (count === 1 || !marks.only_a);
  return { ...showVariable(variable), select: selection ?? "", named_in: isOnlyInB ? "b" : "a" };
}

interface LegendProps {
  grids: Grid[];
  unit: Unit;
  scale: Scale | null;
  pointed: Store<string | null>;
}

function Legend({ grids, unit, scale, pointed }: LegendProps) {
  const faults = grids.flatMap(({ rows }) => rows.flatMap(({ total }) => faultsOf(total)));
  const looks = new Map(faults.map(({ text, look }) => [text, look]));
  return (
    <MapLegend
      scale={scale}
      endText={(end) => formatFigure(figureOf(end, unit), unit)}
      colourAt={(share) => colourOf(share, unit)}
      swatches={[...looks].map(([text, look]) => [look, text])}
      pointed={useStore(pointed)}
    >
      {unit === "share" && "Per cent. "}Click a cell to open it
    </MapLegend>
  );
}

interface Props {
  overview: Overview;
  /** The experts of the layer that was opened. */
  experts: Grid | null | undefined;
  figure: FigureChoice;
}

/** The grids with their legend and charts, and then the rest of the model. */
export function Layers({ overview: { grids, scopes }, experts, figure }: Props) {
  const { unit } = figure;
  const [pointed] = useState(() => createStore<string | null>(null));
  const shown = useMemo(() => (experts ? [experts] : grids), [grids, experts]);
  const scale = useMemo(() => scaleFor(shown, unit), [shown, unit]);
  const labels = shown.flatMap(({ family, rows }) => [family, ...rows.map((r) => r.component)]);
  const labelChars = max(labels, ({ length }) => length) ?? 0;
  const open = ({ row, column, cell }: Spot) =>
    navigate(row.has_experts && !experts ? { layer: column.scope } : opening(cell, column.scope));
  return (
    <>
      {experts && (
        <p>
          <Button look="link" onClick={() => navigate({ layer: null })}>
            ← All layers
          </Button>{" "}
          <span class="muted">· the experts of {experts.family}</span>
        </p>
      )}
      {shown.map((grid) => (
        <LayerGrid
          key={grid.family}
          noun={experts ? "expert" : "layer"}
          {...{ grid, unit, scale, labelChars }}
          onOpen={open}
          onPoint={pointed.set}
        />
      ))}
      {shown.length > 0 && <Legend grids={shown} {...{ unit, scale, pointed }} />}
      {!experts &&
        grids.map((grid) => (
          <DepthChart key={grid.family} {...{ grid, figure }} isNamed={grids.length > 1} />
        ))}
      {!experts && scopes.length > 0 && (
        <ScopeList
          title={grids.length > 0 ? "Outside the layers" : "By scope"}
          lines={scopes}
          unit={unit}
          gridHigh={scale?.high ?? 0}
          to={({ cell, scope }) => opening(cell, scope)}
        />
      )}
    </>
  );
}
