import type { ComponentChildren } from "preact";
import { useState } from "preact/hooks";
import type { Sweep, SweepRow } from "../api/types";
import { runColour } from "../catalog/colours";
import { formatNumber, formatPercent, NOTHING, plural } from "../lib/format";
import { Link } from "../state/Link";
import { compare, inspect } from "../state/moves";
import { Badge, Dot } from "../ui/Badge";
import { compareValues, type SortValue } from "./sorting";

const SHOWN_SETTINGS = 6;

interface Column {
  title: string;
  hint?: string;
  isText?: boolean;
  value(row: SweepRow, position: number): SortValue;
  cell?(row: SweepRow, position: number): ComponentChildren;
}

export const refOf = ({ run, checkpoint }: SweepRow) => ({ run, checkpoint });

function Findings({ row }: { row: SweepRow }) {
  const { finding, set_aside, is_examined } = row;
  const kind = finding?.kind === "non_finite" ? "NaN or Inf" : finding?.kind.replaceAll("_", " ");
  return (
    <span class="run-findings">
      {finding && (
        <Link to={{ ...inspect(refOf(row), null), view: "history" }}>
          <Badge tone={finding.severity === "error" ? "error" : "warning"} title={finding.message}>
            {kind}
            {finding.step !== null && ` at step ${finding.step}`}
          </Badge>
        </Link>
      )}
      {set_aside && (
        <span class="muted clip" title={set_aside}>
          Set aside: {set_aside}
        </span>
      )}
      {!(finding || set_aside) && <span class="muted">{is_examined ? "none" : "not read"}</span>}
    </span>
  );
}

function columnsOf({ rows, scalar }: Sweep, settings: Sweep["settings"]): Column[] {
  const change = (row: SweepRow, position: number) => {
    const text = formatPercent(row.change);
    if (position === 0 || !rows[0]) return "A";
    return row.change == null ? (
      text
    ) : (
      <Link to={compare(refOf(rows[0]), refOf(row), null)}>{text}</Link>
    );
  };
  const ofScalar: Column = {
    title: scalar ?? "",
    value: (row) => row.scalar,
    cell: (row) => formatNumber(row.scalar, 3),
  };
  return [
    {
      title: "Run",
      isText: true,
      value: ({ run }) => run,
      cell: ({ run }) => (
        <>
          <Dot colour={runColour(run)} /> {run}
        </>
      ),
    },
    { title: "Step", value: ({ step }) => step, cell: (row) => row.step ?? row.checkpoint },
    ...settings.map(
      ({ name, label, values }): Column => ({
        title: label,
        hint: name,
        value: (_, at) => values[at],
      }),
    ),
    ...(scalar === null ? [] : [ofScalar]),
    { title: "Change from A", hint: "‖B − A‖ / ‖A‖", value: (row) => row.change, cell: change },
    {
      title: "Findings",
      isText: true,
      value: ({ finding }) => finding && `${finding.severity} ${finding.step}`,
      cell: (row) => <Findings row={row} />,
    },
  ];
}

/** A row for each run. A setting that only some runs store is shown on request. */
export function RunTable({ sweep }: { sweep: Sweep }) {
  const [sorting, setSorting] = useState<{ by: string; descending: boolean } | null>(null);
  const [showsAll, setShowsAll] = useState(false);
  const isCommon = ({ values }: Sweep["settings"][number]) =>
    new Set(values.filter((value) => value !== null)).size > 1;
  const few = sweep.settings.filter(isCommon).slice(0, SHOWN_SETTINGS);
  const hidden = sweep.settings.length - few.length;
  const columns = columnsOf(sweep, showsAll ? sweep.settings : few);
  const idOf = ({ title, hint }: Column) => hint ?? title;
  const sorted = columns.find((column) => idOf(column) === sorting?.by);
  const descending = sorting?.descending ?? false;
  const rows = [...sweep.rows.entries()];
  if (sorted) {
    rows.sort(([i, a], [j, b]) =>
      compareValues(sorted.value(a, i), sorted.value(b, j), descending),
    );
  }

  return (
    <div>
      <div class="run-table">
        <table class="plain-table" aria-label="Runs">
          <thead>
            <tr>
              {columns.map((column) => (
                <th
                  key={idOf(column)}
                  class={column.isText ? "text" : undefined}
                  aria-sort={
                    column === sorted ? (descending ? "descending" : "ascending") : undefined
                  }
                >
                  <button
                    type="button"
                    title={column.hint}
                    onClick={() =>
                      setSorting({ by: idOf(column), descending: column === sorted && !descending })
                    }
                  >
                    {column.title}
                    {column === sorted && <span aria-hidden="true"> {descending ? "↓" : "↑"}</span>}
                  </button>
                </th>
              ))}
            </tr>
          </thead>
          <tbody>
            {rows.map(([position, row]) => (
              <tr key={position}>
                {columns.map((column) => (
                  <td
                    key={idOf(column)}
                    class={column.isText ? "text" : undefined}
                    title={column.cell ? undefined : String(column.value(row, position) ?? "")}
                  >
                    {(column.cell ?? column.value)(row, position) ?? NOTHING}
                  </td>
                ))}
              </tr>
            ))}
          </tbody>
        </table>
      </div>
      {hidden > 0 && (
        <button type="button" class="link more-settings" onClick={() => setShowsAll(!showsAll)}>
          {showsAll ? "Fewer settings" : `Show ${plural(hidden, "more setting")}`}
        </button>
      )}
    </div>
  );
}
