import { useRef } from "preact/hooks";
import { useAnswers } from "../api/queries";
import type { Scalars } from "../api/types";
import { scalarRequest } from "../catalog/scalars";
import { useSettings } from "../state/location";

const AT_ONCE = 2;

/**
 * The scalars of `runs`, and of all runs that were asked for before. An answer is kept until the
 * next arrives, so that lines do not come and go as the list scrolls or reloads.
 */
export function useRunScalars(runs: string[]): ReadonlyMap<string, Scalars> {
  const settings = useSettings("scalar", "placement");
  const requests = runs.map((run) => ({ ...scalarRequest(run, settings), curve: false }));
  const known = useRef(new Map<string, Scalars>());
  useAnswers("scalars", requests, AT_ONCE).forEach(({ result }, position) => {
    const run = runs[position] as string;
    if (result && result !== known.current.get(run))
      known.current = new Map(known.current).set(run, result);
  });
  return known.current;
}
