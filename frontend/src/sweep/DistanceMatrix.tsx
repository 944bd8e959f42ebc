import { extent } from "d3-array";
import { useState } from "preact/hooks";
import type { DistanceMatrix as Matrix, SweepRow } from "../api/types";
import { runColour } from "../catalog/colours";
import { inRun } from "../catalog/runs";
import { MapLegend } from "../charts/MapLegend";
import { type Scale, scaleBetween, shareOf } from "../charts/scales";
import { viridisStyle } from "../charts/viridis";
import { formatNumber, formatPercent } from "../lib/format";
import { clamp } from "../lib/numbers";
import { createStore, type Store, useStore } from "../lib/store";
import { navigate } from "../state/location";
import { compare } from "../state/moves";
import { Dot } from "../ui/Badge";
import { Name } from "../ui/Name";
import { useGridFocus } from "../ui/useGridFocus";
import { refOf } from "./RunTable";

const SIDE_PX = 370;
const [LEAST_CELL_PX, WIDEST_CELL_PX, TEXT_FROM_PX] = [13, 56, 34];
const LOGARITHMIC_RATIO = 20;

/** The colours span the distances among the runs that are not far, and saturate for the others. */
function scaleFor(distances: number[][], members: SweepRow[]): Scale {
  const near = (_: unknown, at: number) => !members[at]?.is_far;
  const among = distances.filter(near).flatMap((row) => row.filter(near));
  const [least = 1, most = 1] = extent(among.filter((value) => value > 0));
  const high = members.some(({ is_far }) => is_far) ? most * 1.4 : most;
  const { logarithmic } = scaleBetween(least, most, LOGARITHMIC_RATIO);
  return { low: logarithmic ? least : 0, high, logarithmic };
}

const Legend = ({ scale, pointed }: { scale: Scale; pointed: Store<string | null> }) => (
  <MapLegend
    scale={scale}
    endText={(end, isHigh) => `${isHigh ? "≥ " : ""}${formatNumber(end, 2)}`}
    pointed={useStore(pointed)}
  >
    Click a cell to open that pair
  </MapLegend>
);

/** The distance between each two runs. A cell opens that pair. */
export function DistanceMatrix({ matrix, rows }: { matrix: Matrix; rows: SweepRow[] }) {
  const members = matrix.rows.map((at) => rows[at] as SweepRow);
  const count = members.length;
  const { move, cellProps } = useGridFocus(count, count, 1);
  const [pointed] = useState(() => createStore<string | null>(null));
  if (count < 2) return <p class="muted">No two of these can be measured against each other.</p>;
  const distances = matrix.distances.map((row) => row.map(Number));
  const scale = scaleFor(distances, members);
  const cellPx = clamp(Math.floor(SIDE_PX / count), LEAST_CELL_PX, WIDEST_CELL_PX);
  const nameOf = ({ run, checkpoint }: SweepRow) =>
    rows.filter((row) => row.run === run).length > 1 ? inRun(run, checkpoint) : run;

  return (
    <figure class="distances">
      <figcaption>
        <b>Distance between the weights</b> ‖B − A‖
      </figcaption>
      <div
        role="grid"
        aria-label="Distances"
        class={cellPx < TEXT_FROM_PX ? "dense" : undefined}
        style={{ "--cell": `${cellPx}px`, "--count": count }}
        onKeyDown={move}
        onPointerLeave={() => pointed.set(null)}
      >
        <div role="row">
          <div role="columnheader">
            <span class="hidden">Run</span>
          </div>
          {members.map((member, at) => (
            <div key={at} role="columnheader" title={nameOf(member)}>
              <Dot colour={runColour(member.run)} />
              <span class="hidden">{nameOf(member)}</span>
            </div>
          ))}
        </div>
        {members.map((a, r) => (
          <div key={r} role="row">
            <div role="rowheader">
              <Dot colour={runColour(a.run)} />
              <Name text={nameOf(a)} />
            </div>
            {members.map((b, c) => {
              const value = distances[r]?.[c] ?? 0;
              const text = `${nameOf(a)} to ${nameOf(b)}: ${formatNumber(value)}`;
              const open = () => r !== c && navigate(compare(refOf(a), refOf(b), null));
              return (
                <div
                  key={c}
                  role="gridcell"
                  class={r === c ? "own" : undefined}
                  style={r === c ? undefined : viridisStyle(shareOf(scale, value))}
                  title={text}
                  {...cellProps(r, c, open, () => pointed.set(text))}
                >
                  <span class={r === c || cellPx < TEXT_FROM_PX ? "hidden" : undefined}>
                    {formatNumber(value, 2)}
                  </span>
                </div>
              );
            })}
          </div>
        ))}
      </div>
      <Legend {...{ scale, pointed }} />
      {matrix.shared < matrix.largest && (
        <p class="muted">
          Measured on the {formatPercent(matrix.shared / matrix.largest)} of the weights that all
          have.
        </p>
      )}
      {matrix.is_inferred && (
        <p class="muted">Some weights were paired by inference; a pair shows how.</p>
      )}
    </figure>
  );
}
