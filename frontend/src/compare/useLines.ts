import { useRef } from "preact/hooks";
import { useAnswers } from "../api/queries";
import type { CheckpointRef, ComparisonTable } from "../api/types";
import { type Line, mergeColumns } from "./pairs";
import { compareRequest, type Options } from "./request";

const COLUMNS_AT_ONCE = 2;

interface Shown {
  lineup: CheckpointRef[];
  results: (ComparisonTable | null)[];
  lines: Line[];
}

/**
 * The table's lines and the lineup that they describe. When only a step or an option changes, the
 * old lines stay until the active column has new ones.
 */
export function useLines(lineup: CheckpointRef[], column: number, options: Options) {
  const [a, ...others] = lineup;
  const requests = a ? others.map((b) => compareRequest(a, b, options)) : [];
  // The active column is measured first.
  const order = [...requests.keys()].sort((x, y) => Number(y === column) - Number(x === column));
  const inOrder = useAnswers(
    "compare",
    order.flatMap((position) => requests[position] ?? []),
    COLUMNS_AT_ONCE,
  );
  const answers = requests.flatMap((_, position) => inOrder[order.indexOf(position)] ?? []);

  const shown = useRef<Shown | null>(null);
  const results = answers.map(({ result }) => result);
  const before = shown.current;
  const isSame = <T>(now: T[], then: T[] = []) =>
    now.length === then.length && now.every((one, i) => one === then[i]);
  const runsOf = (refs: CheckpointRef[] = []) => refs.map(({ run }) => run);
  const isWaiting = !answers[column]?.result && !answers[column]?.done;
  const isStale = isWaiting && isSame(runsOf(lineup), runsOf(before?.lineup));
  if (!isStale) {
    const isKept = before && isSame(results, before.results);
    shown.current = isKept
      ? { ...before, lineup }
      : { lineup, results, lines: mergeColumns(results) };
  }
  return { ...(shown.current ?? { lineup, results, lines: [] }), answers, isStale };
}
