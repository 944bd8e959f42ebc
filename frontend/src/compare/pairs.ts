/** The comparisons of all columns, merged into the lines of one table. */
import { max, sum } from "d3-array";
import type { Comparison, Difference, PairRow, Status } from "../api/types";
import type { Settings } from "../state/settings";
import type { Naming } from "../table/tree";

export interface Line {
  /** As in A, or as in B for a variable that A lacks. */
  name: string;
  namedIn: "a" | "b";
  /** By column; empty where a column has no such variable, or no answer yet. */
  rows: (PairRow | undefined)[];
}

export const LINE_NAMING: Naming<Line> = {
  idOf: ({ name, namedIn }) => `${namedIn}:${name}`,
  nameOf: ({ name }) => name,
};

export function mergeColumns(columns: (Comparison | null)[]): Line[] {
  const lines = new Map<string, Line>();
  columns.forEach((comparison, column) => {
    for (const row of comparison?.rows ?? []) {
      const fresh: Line = {
        name: (row.a ?? row.b)?.name ?? "",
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

/** Looks on the side that the name is said to be from, then on the other. */
export function findLine(lines: Line[], column: number, name: string | null, namedIn: "a" | "b") {
  const inA = () => lines.find((line) => line.namedIn === "a" && line.name === name);
  const inB = () =>
    lines.find(({ rows }) => rows[column]?.b?.name === name) ??
    lines.find((line) => line.namedIn === "b" && line.name === name);
  return namedIn === "a" ? (inA() ?? inB()) : (inB() ?? inA());
}

const filterOf = (status: Status): Settings["status"] =>
  status === "only_a" || status === "only_b" ? "unpaired" : status;

export const hasStatus = ({ rows }: Line, filter: Settings["status"]) =>
  filter === "all" || rows.some((row) => row?.status && filterOf(row.status) === filter);

export interface RollUp {
  relative: number | null;
  maxAbs: number | null;
  cosine: number | null;
}

/** The figures that the variables would have as one long vector. */
export function rollUp(differences: Difference[]): RollUp {
  const norm = (of: "l2_a" | "l2_b" | "l2_delta") =>
    differences.reduce((total, difference) => Math.hypot(total, Number(difference[of])), 0);
  const [a, b, delta] = [norm("l2_a"), norm("l2_b"), norm("l2_delta")];
  const maxAbs =
    max(differences, ({ max_abs }) => (max_abs === null ? null : Number(max_abs))) ?? null;
  const cosine = sum(
    differences,
    (one) => (one.cosine ?? 0) * (Number(one.l2_a) / a) * (Number(one.l2_b) / b),
  );
  return {
    relative: maxAbs === null ? null : delta && delta / a,
    maxAbs,
    cosine: a > 0 && b > 0 ? cosine : null,
  };
}

export const rowsIn = (lines: Line[], column: number) =>
  lines.flatMap(({ rows }) => rows[column] ?? []);

export const rollUpRows = (rows: PairRow[]) =>
  rollUp(rows.flatMap(({ difference }) => difference ?? []));

/** Values that turned NaN or Inf, or stopped being so, may be all that changed. */
export const hasNonFinite = ({ status, difference }: PairRow) =>
  status !== "identical" && (difference?.non_finite ?? 0) > 0;

/** Orders by what deserves a look: NaN, shapes, changes by size, unpaired, then identical. */
export function rankOfChange(rows: PairRow[]): number | null {
  const has = (...statuses: Status[]) =>
    rows.some(({ status }) => status && statuses.includes(status));
  if (rows.some(hasNonFinite)) return Number.POSITIVE_INFINITY;
  if (has("shape", "unreadable")) return Number.MAX_VALUE;
  if (has("changed", "close")) return rollUpRows(rows).relative ?? 0;
  if (has("only_a", "only_b")) return -1;
  return has("identical") ? -2 : null;
}

/** Picks the pair to show first: the one with the most changed values. */
export const showpieceRank = (row: PairRow | undefined) =>
  row?.difference ? row.difference.changed + row.difference.size / 2 ** 40 : row ? -1 : -2;
