import type { ComponentChildren } from "preact";
import { useRef, useState } from "preact/hooks";
import type { Sweep, SweepRow } from "../api/types";
import { runColour } from "../catalog/colours";
import { formatNumber, formatPercent, NOTHING, plural } from "../lib/format";
import { Link } from "../state/Link";
import { compare, inspect } from "../state/moves";
import { Badge, Dot } from "../ui/Badge";
import { Button } from "../ui/Button";
import { compareValues, type SortValue } from "./sorting";

const SHOWN_SETTINGS = 6;
/** With more runs than this, some may be scrolled out of sight. */
const FEW_RUNS = 8;

interface Column {
  title: string;
  hint?: string;
  isText?: boolean;
  value(row: SweepRow, position: number): SortValue;
  cell?(row: SweepRow, position: number): ComponentChildren;
}

export const refOf = ({ run, checkpoint }: SweepRow) => ({ run, checkpoint });

/** Errors sort first, then warnings, then runs unlike the others. Null for none of these. */
function concernOf({ finding, set_aside, is_far }: SweepRow) {
  if (finding) return `${finding.severity === "error" ? 1 : 2} at ${finding.step}`;
  return set_aside || is_far ? "3" : null;
}

function Findings({ row }: { row: SweepRow }) {
  const { finding, set_aside, is_far, is_examined } = row;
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
      {is_far && <span class="muted">far from the rest</span>}
      {!is_examined && !finding && !set_aside && <span class="muted">not read</span>}
      {is_examined && !concernOf(row) && <span class="muted">none</span>}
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
      value: concernOf,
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
  const concerns = sweep.rows.filter(concernOf).length;
  const scroller = useRef<HTMLDivElement | null>(null);
  const sortBy = (by: string, descending: boolean) => {
    setSorting({ by, descending });
    scroller.current?.scrollTo({ top: 0 });
  };

  return (
    <div>
      <div class="run-table" ref={scroller}>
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
                    onClick={() => sortBy(idOf(column), column === sorted && !descending)}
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
      <div class="toolbar run-table-notes">
        {rows.length > FEW_RUNS && <span class="muted">{plural(rows.length, "run")}</span>}
        {rows.length > FEW_RUNS && concerns > 0 && (
          <Button look="link" onClick={() => sortBy("Findings", false)}>
            Show the {concerns} with findings first
          </Button>
        )}
        {hidden > 0 && (
          <Button look="link" onClick={() => setShowsAll(!showsAll)}>
            {showsAll ? "Fewer settings" : `Show ${plural(hidden, "more setting")}`}
          </Button>
        )}
      </div>
    </div>
  );
}
