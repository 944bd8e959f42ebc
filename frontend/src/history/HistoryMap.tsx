import { useEffect, useMemo, useState } from "preact/hooks";
import type { History, Scalars } from "../api/types";
import { runColour } from "../catalog/colours";
import { ARROWS } from "../lib/keys";
import { clamp } from "../lib/numbers";
import { createStore } from "../lib/store";
import { navigate } from "../state/location";
import { compare, inspect, showVariable } from "../state/moves";
import type { Settings } from "../state/settings";
import type { Column } from "../table/columns";
import { NoMatch } from "../table/NoMatch";
import { BY_NAME } from "../table/tree";
import type { TableState } from "../table/useTreeRows";
import { VariableTable } from "../table/VariableTable";
import { MapFooter } from "./MapFooter";
import { headerHeightFor, MapHeader } from "./MapHeader";
import { MapStrip, ScopeStrip, type Spot } from "./MapStrip";
import { type Metric, scaleFor } from "./scale";
import "./map.css";

interface MapVariable {
  name: string;
  /** The variable's index in `History.variables`. */
  position: number;
}

const ROW_PX = 24;

const tableState = createStore<TableState>({ isTree: false, sorting: null });

interface Props {
  run: string;
  history: History;
  metric: Metric;
  by: Settings["by"];
  scalars: Scalars | null;
  items: MapVariable[];
  selected: MapVariable | null;
  /** Whether `history` answers an earlier request. */
  isStale: boolean;
}

/** A heat map with a row for each variable and a column for each checkpoint. */
export function HistoryMap({ run, history, metric, by, items, selected, scalars, isStale }: Props) {
  const [cursor] = useState(() => createStore<Spot | null>(null));
  const scale = useMemo(() => scaleFor(history, metric), [history, metric]);
  const hasSteps = history.columns.every(({ step }) => step !== null);
  const curve = hasSteps && scalars?.steps.length ? scalars : null;

  const open = ({ variable, column }: Spot) => {
    const { checkpoint, against } = history.columns[column] ?? {};
    // A group's cell opens the whole model.
    const name = by === "variable" ? (history.variables[variable] ?? null) : null;
    if (checkpoint === undefined) return;
    navigate(
      against ? compare(against, { run, checkpoint }, name) : inspect({ run, checkpoint }, name),
    );
  };

  const columns = useMemo(
    (): Column<MapVariable>[] => [
      {
        id: "map",
        title: (
          <MapHeader
            columns={history.columns}
            scalars={curve}
            metric={metric}
            colour={runColour(run)}
          />
        ),
        width: 560,
        grows: 5,
        cell: ({ position }) => (
          <MapStrip
            variable={position}
            columns={history.columns}
            {...{ metric, scale, cursor }}
            onOpen={open}
          />
        ),
        rollUp: (members) => (
          <ScopeStrip
            columns={history.columns}
            variables={members.map(({ position }) => position)}
            metric={metric}
          />
        ),
      },
    ],
    [run, history, metric, by, scale, curve, cursor],
  );

  // The up and down keys choose a variable, and the cursor stays in its column.
  useEffect(() => {
    const spot = cursor.get();
    if (spot && selected) cursor.set({ ...spot, variable: selected.position });
  }, [cursor, selected?.position]);

  const handleKey = (key: string, { position: variable }: MapVariable) => {
    const column = cursor.get()?.column;
    const move = ARROWS[key]?.column;
    if (move)
      cursor.set({ variable, column: clamp((column ?? -1) + move, 0, history.columns.length - 1) });
    else if (key === "Enter" && column !== undefined) open({ variable, column });
    else return false;
    return true;
  };

  const headerHeight = headerHeightFor(history.columns, curve);
  return (
    <div
      class={isStale ? "history-map stale" : "history-map"}
      style={{ "--wanted": `${headerHeight + Math.max(items.length, 3) * ROW_PX + 30}px` }}
    >
      <VariableTable<MapVariable>
        {...{ items, columns, selected, headerHeight }}
        naming={BY_NAME}
        tableState={tableState}
        select={({ name }) => showVariable(name)}
        onKey={handleKey}
        rowHeight={ROW_PX}
        empty={<NoMatch />}
      />
      <MapFooter {...{ history, metric, scale, scalars, cursor }} />
    </div>
  );
}
