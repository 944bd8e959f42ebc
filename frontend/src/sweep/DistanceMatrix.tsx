import { extent } from "d3-array";
import { interpolateViridis } from "d3-scale-chromatic";
import { useState } from "preact/hooks";
import type { DistanceMatrix as Matrix, SweepRow } from "../api/types";
import { runColour } from "../catalog/colours";
import { inRun } from "../catalog/runs";
import { formatNumber, formatPercent } from "../lib/format";
import { clamp } from "../lib/numbers";
import { navigate } from "../state/location";
import { compare } from "../state/moves";
import { Dot } from "../ui/Badge";
import { refOf } from "./RunTable";

const SIDE_PX = 370;
const [LEAST_CELL_PX, WIDEST_CELL_PX, TEXT_FROM_PX] = [13, 56, 34];
const LOGARITHMIC_RATIO = 20;
/** From this position on, viridis is light enough for black text. */
const LIGHT_FROM = 0.44;
const MOVES: Record<string, [number, number]> = {
  ArrowUp: [-1, 0],
  ArrowDown: [1, 0],
  ArrowLeft: [0, -1],
  ArrowRight: [0, 1],
};

/** The colours span the distances among the runs that are not far, and saturate for the others. */
function shading(distances: number[][], members: SweepRow[]) {
  const near = (_: unknown, at: number) => !members[at]?.is_far;
  const among = distances.filter(near).flatMap((row) => row.filter(near));
  const [least = 1, most = 1] = extent(among.filter((value) => value > 0));
  const high = members.some(({ is_far }) => is_far) ? most * 1.4 : most;
  const isLog = most / least > LOGARITHMIC_RATIO;
  return (value: number) => {
    const share = clamp(
      isLog ? Math.log(value / least) / Math.log(high / least) : value / high,
      0,
      1,
    );
    return { background: interpolateViridis(share), color: share < LIGHT_FROM ? "#fff" : "#000" };
  };
}

/** It is one tab stop, and the arrow keys move within it. */
export function DistanceMatrix({ matrix, rows }: { matrix: Matrix; rows: SweepRow[] }) {
  const [[atRow, atColumn], setAt] = useState([0, 1]);
  const members = matrix.rows.map((at) => rows[at] as SweepRow);
  const count = members.length;
  if (count < 2) return <p class="muted">No two of these can be measured against each other.</p>;
  const distances = matrix.distances.map((row) => row.map(Number));
  const shade = shading(distances, members);
  const cellPx = clamp(Math.floor(SIDE_PX / count), LEAST_CELL_PX, WIDEST_CELL_PX);
  const nameOf = ({ run, checkpoint }: SweepRow) =>
    rows.filter((row) => row.run === run).length > 1 ? inRun(run, checkpoint) : run;
  const move = (event: KeyboardEvent) => {
    const [down, across] = MOVES[event.key] ?? [];
    if (down === undefined || across === undefined) return;
    event.preventDefault();
    const row = (event.currentTarget as HTMLElement).children[
      1 + clamp(atRow + down, 0, count - 1)
    ];
    const cell = row?.children[1 + clamp(atColumn + across, 0, count - 1)];
    if (cell instanceof HTMLElement) cell.focus();
  };

  return (
    <figure class="distances">
      <figcaption>
        <b>Distance between the weights</b> ‖B − A‖; a cell opens that pair
      </figcaption>
      <div
        role="grid"
        aria-label="Distances"
        class={cellPx < TEXT_FROM_PX ? "dense" : undefined}
        style={{ "--cell": `${cellPx}px`, "--count": count }}
        onKeyDown={move}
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
            <div role="rowheader" title={nameOf(a)}>
              <Dot colour={runColour(a.run)} />
              <span class="clip">{nameOf(a)}</span>
            </div>
            {members.map((b, c) => {
              const value = distances[r]?.[c] ?? 0;
              const text = `${nameOf(a)} to ${nameOf(b)}: ${formatNumber(value)}`;
              const open = () => r !== c && navigate(compare(refOf(a), refOf(b), null));
              const isStop =
                r === Math.min(atRow, count - 1) && c === Math.min(atColumn, count - 1);
              return (
                <div
                  key={c}
                  role="gridcell"
                  class={r === c ? "own" : undefined}
                  style={r === c ? undefined : shade(value)}
                  title={text}
                  tabIndex={isStop ? 0 : -1}
                  onClick={open}
                  onKeyDown={({ key }) => key === "Enter" && open()}
                  onFocus={() => setAt([r, c])}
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
