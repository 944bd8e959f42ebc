/** Remembers faults found by reading a checkpoint's values, which the catalog does not list. */

import { useEffect } from "preact/hooks";
import { refresh } from "../api/queries";
import type { CheckpointInfo } from "../api/types";
import { useStable } from "../lib/hooks";
import { createStore, useStore } from "../lib/store";
import { useRuns } from "./context";
import { checkpointsOf } from "./runs";

type Fault = "non_finite" | "damaged";

const seen = createStore<ReadonlySet<string>>(new Set());

const keyOf = (fault: Fault, run: string, { name, version }: CheckpointInfo) =>
  JSON.stringify([fault, run, name, version]);

/** The key holds the version, so a fault expires when the checkpoint's files change. */
export function useRecordFault(fault: Fault, run: string, names: readonly string[]) {
  const keys = useStable(
    checkpointsOf(useRuns(), run)
      .filter(({ name }) => names.includes(name))
      .map((checkpoint) => keyOf(fault, run, checkpoint)),
  );
  useEffect(() => {
    if (keys.every((key) => seen.get().has(key))) return;
    seen.set(new Set([...seen.get(), ...keys]));
    // A faulty save is no longer the best one.
    refresh("scalars");
  }, [keys]);
}

export const useFault = (fault: Fault, run: string, checkpoint: CheckpointInfo) =>
  useStore(seen, (keys) => keys.has(keyOf(fault, run, checkpoint))) || checkpoint.fault === fault;
