import type { ComparisonTable, Figures } from "../api/types";
import { formatCosine, formatDecibels, formatNumber } from "../lib/format";
import { sharedEndings } from "../lib/names";
import { amend } from "../state/location";
import type { Column } from "../table/columns";
import { SEPARATOR } from "../table/tree";
import { Badge } from "../ui/Badge";
import { Name } from "../ui/Name";
import { ChangeCell, ScopeChangeCell } from "./ChangeCell";
import { Letter } from "./Letter";
import { type Line, rankOfChange, rowsIn } from "./pairs";

type Table = ComparisonTable | null | undefined;

/** The server's roll-up of a scope, or the figures of the one row. */
const figuresOf = (table: Table, column: number, lines: Line[], scope?: string) => {
  const rows = rowsIn(lines, column);
  return rows.length > 1 && scope !== undefined ? table?.scopes[scope] : rows[0];
};

function figureColumn(
  table: Table,
  heading: Pick<Column<Line>, "id" | "title" | "dropOrder">,
  figure: keyof Figures,
  show: (value: number) => string,
): Column<Line> {
  const rank = (lines: Line[], scope?: string) => {
    const value = figuresOf(table, 0, lines, scope)?.[figure] ?? null;
    return value === null ? null : Number(value);
  };
  const rollUp = (lines: Line[], scope?: string) => {
    const differs = rowsIn(lines, 0).some(({ status }) => status !== "identical");
    const value = differs ? rank(lines, scope) : null;
    return value !== null && show(value);
  };
  return { ...heading, width: 62, numeric: true, cell: (line) => rollUp([line]), rollUp, rank };
}

const changeColumn = (table: Table, column: number): Column<Line> => ({
  id: `change${column}`,
  title: "Relative change",
  width: 132,
  grows: 0.7,
  cell: ({ rows }) => <ChangeCell row={rows[column]} />,
  rollUp: (lines, scope) => (
    <ScopeChangeCell
      rows={rowsIn(lines, column)}
      figures={figuresOf(table, column, lines, scope)}
    />
  ),
  rank: (lines, scope) =>
    rankOfChange(rowsIn(lines, column), figuresOf(table, column, lines, scope)),
});

const noiseColumn = (table: Table) =>
  figureColumn(table, { id: "snr", title: "SNR" }, "rel_l2", formatDecibels);

const pairColumns = (table: Table, showsNoise: boolean) => [
  changeColumn(table, 0),
  ...(showsNoise ? [noiseColumn(table)] : []),
  figureColumn(table, { id: "max", title: "Max |Δ|", dropOrder: 1 }, "max_abs", (value) =>
    formatNumber(value, 3),
  ),
  figureColumn(table, { id: "cosine", title: "Cosine", dropOrder: 2 }, "cosine", formatCosine),
];

/** `titles` names the checkpoint of each column. With several, each shows its relative change. */
export function columnsFor(
  titles: string[],
  tables: Table[],
  failures: (string | null)[],
  active: number,
  showsNoise: boolean,
): Column<Line>[] {
  if (titles.length === 1) return pairColumns(tables[0], showsNoise);
  const endings = sharedEndings(titles);
  return titles.map((title, column) => ({
    ...changeColumn(tables[column], column),
    title: (
      <>
        <Letter position={column + 1} count={titles.length + 1} />
        <Name text={title} sharedEnd={endings.get(title)} />
        {failures[column] && (
          <Badge tone="error" title={failures[column]}>
            failed
          </Badge>
        )}
      </>
    ),
    isActive: column === active,
    onClick: () => amend({ column }),
  }));
}

/** A scope's row is about all of its `lines`, or a filter could make it look identical. */
export const overWholeScopes = (column: Column<Line>, lines: Line[]): Column<Line> => ({
  ...column,
  rollUp: (_, scope = "") =>
    column.rollUp?.(
      lines.filter(
        ({ name }) => name.startsWith(scope) && SEPARATOR.test(name.charAt(scope.length)),
      ),
      scope,
    ),
});

export function pairBadges({ rows }: Line) {
  const row = rows.find((one) => one?.reason);
  return (
    row && (
      <Badge title={`Paired with ${row.b?.name}: ${row.reason}`}>
        {row.inferred ? "inferred" : "renamed"}
      </Badge>
    )
  );
}
