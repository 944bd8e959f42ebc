import { format } from "d3-format";
import type { Num, PairRow } from "../api/types";
import { formatNumber } from "../lib/format";
import { amend } from "../state/location";
import type { Column } from "../table/columns";
import { Badge } from "../ui/Badge";
import { Name } from "../ui/Name";
import { ChangeCell, ScopeChangeCell } from "./ChangeCell";
import { Letter } from "./Letter";
import { type Line, type RollUp, rankOfChange, rollUpRows, rowsIn } from "./pairs";

/** Never rounds up to 1, which would read as "no change in direction". */
export function formatCosine(cosine: Num | null | undefined): string {
  if (cosine == null) return formatNumber(cosine);
  const text = format(".4f")(Number(cosine));
  return text === "1.0000" && Number(cosine) < 1 - 1e-12 ? ">0.9999" : text;
}

function figureColumn(
  heading: Pick<Column<Line>, "id" | "title" | "dropOrder">,
  figure: keyof RollUp,
  show: (value: number) => string,
): Column<Line> {
  const differs = ({ status }: PairRow) => status !== "identical";
  const cell = (lines: Line[]) => {
    const rows = rowsIn(lines, 0);
    const value = rows.some(differs) ? rollUpRows(rows)[figure] : null;
    return value !== null && show(value);
  };
  return {
    ...heading,
    width: 62,
    numeric: true,
    cell: (line) => cell([line]),
    rollUp: cell,
    rank: (lines) => rollUpRows(rowsIn(lines, 0))[figure],
  };
}

const changeColumn = (column: number): Column<Line> => ({
  id: `change${column}`,
  title: "Relative change",
  width: 132,
  grows: 0.7,
  cell: ({ rows }) => <ChangeCell row={rows[column]} />,
  rollUp: (lines) => <ScopeChangeCell rows={rowsIn(lines, column)} />,
  rank: (lines) => rankOfChange(rowsIn(lines, column)),
});

const PAIR_COLUMNS = [
  changeColumn(0),
  figureColumn({ id: "max", title: "Max |Δ|", dropOrder: 1 }, "maxAbs", (value) =>
    formatNumber(value, 3),
  ),
  figureColumn({ id: "cosine", title: "Cosine", dropOrder: 2 }, "cosine", formatCosine),
];

/** `titles` names the checkpoint of each column. With several, each shows its relative change. */
export function columnsFor(titles: string[], failures: (string | null)[]): Column<Line>[] {
  if (titles.length === 1) return PAIR_COLUMNS;
  return titles.map((title, column) => ({
    ...changeColumn(column),
    title: (
      <>
        <Letter position={column + 1} count={titles.length + 1} />
        <Name text={title} />
        {failures[column] && (
          <Badge tone="error" title={failures[column]}>
            failed
          </Badge>
        )}
      </>
    ),
    onClick: () => amend({ column }),
  }));
}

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
