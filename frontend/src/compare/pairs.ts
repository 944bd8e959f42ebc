/** The comparisons of all columns, merged into the lines of one table. */
import { max, sum } from "d3-array";
import type { Comparison, Difference, PairRow, Status } from "../api/types";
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

/** Finds a line by its name on the given side, or else by its name on the other side. */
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

/** The figures of the variables as if they were concatenated into one vector. */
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

/** NaN and Inf are left out of the figures, so they may be a pair's only difference. */
export const hasNonFinite = ({ status, difference }: PairRow) =>
  status !== "identical" && (difference?.non_finite ?? 0) > 0;

/** The sort rank: NaN first, then shape mismatches, changes by size, unpaired and identical. */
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
export const defaultPairRank = (row: PairRow | undefined) =>
  row?.difference ? row.difference.changed + row.difference.size / 2 ** 40 : row ? -1 : -2;
