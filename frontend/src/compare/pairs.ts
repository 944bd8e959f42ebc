/** The comparisons of all columns, merged into the lines of one table. */
import type { Status } from "../api/routes";
import type { ComparisonTable, Figures, PairRow } from "../api/types";
import type { Settings } from "../state/settings";
import type { Naming } from "../table/tree";

export interface Line {
  /** The name in A, or the name in B for a variable that A lacks. */
  name: string;
  namedIn: "a" | "b";
  /** By column; empty where a column has no such variable, or no answer yet. */
  rows: (PairRow | undefined)[];
}

export const LINE_NAMING: Naming<Line> = {
  idOf: ({ name, namedIn }) => `${namedIn}:${name}`,
  nameOf: ({ name }) => name,
};

export function mergeColumns(columns: (ComparisonTable | null)[]): Line[] {
  const lines = new Map<string, Line>();
  columns.forEach((comparison, column) => {
    for (const row of comparison?.rows ?? []) {
      const fresh: Line = {
        name: row.name,
        namedIn: row.a ? "a" : "b",
        rows: [],
      };
      const line = lines.get(LINE_NAMING.idOf(fresh)) ?? fresh;
      lines.set(LINE_NAMING.idOf(line), line);
      line.rows[column] = row;
    }
  });
  return [...lines.values()];
}

/** Finds a line by its name on the given side, or else by its name on the other side. */
export function findLine(lines: Line[], column: number, name: string | null, namedIn: "a" | "b") {
  // A fused or stacked variable has a line for each of its parts, and none under its own name.
  const inA = () =>
    lines.find((line) => line.namedIn === "a" && line.name === name) ??
    lines.find(({ rows }) => rows[column]?.a?.name === name);
  const inB = () =>
    lines.find(({ rows }) => rows[column]?.b?.name === name) ??
    lines.find((line) => line.namedIn === "b" && line.name === name);
  return namedIn === "a" ? (inA() ?? inB()) : (inB() ?? inA());
}

/** The names and keys that a line's variables have on either side. */
export const aliasesOf = ({ rows }: Line) =>
  rows.flatMap((row) => [row?.a, row?.b]).flatMap((side) => (side ? [side.name, side.key] : []));

const filterOf = (status: Status): Settings["status"] =>
  status === "only_a" || status === "only_b" ? "unpaired" : status;

export const hasStatus = ({ rows }: Line, filter: Settings["status"]) =>
  filter === "all" || rows.some((row) => row?.status && filterOf(row.status) === filter);

export const rowsIn = (lines: Line[], column: number) =>
  lines.flatMap(({ rows }) => rows[column] ?? []);

/** NaN and Inf are left out of the figures, so they may be a pair's only difference. */
export const hasNonFinite = ({ status, non_finite }: PairRow) =>
  status !== "identical" && (non_finite ?? 0) > 0;

/** The sort rank: NaN first, then shape mismatches, changes by size, unpaired and identical. */
export function rankOfChange(rows: PairRow[], figures: Figures | undefined): number | null {
  const has = (...statuses: Status[]) =>
    rows.some(({ status }) => status && statuses.includes(status));
  if (rows.some(hasNonFinite)) return Number.POSITIVE_INFINITY;
  if (has("shape", "unreadable")) return Number.MAX_VALUE;
  if (has("changed", "close")) return Number(figures?.rel_l2 ?? 0);
  const { sample } = (rows.length === 1 && rows[0]) || {};
  if (sample?.non_finite) return Number.POSITIVE_INFINITY;
  if (sample?.changed) return Number(sample.rel_l2 ?? 0);
  if (has("only_a", "only_b")) return -1;
  return has("identical") || sample ? -2 : null;
}

/** Picks the pair to show first: the one with the most changed values. */
export const defaultPairRank = (row: PairRow | undefined) =>
  row?.size != null ? (row.changed ?? 0) + row.size / 2 ** 40 : row ? -1 : -2;
