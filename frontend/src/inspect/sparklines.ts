/** Batches the sparklines of the visible rows into a few requests. */
import { group } from "d3-array";
import { ask } from "../api/client";
import type { VariableRef } from "../api/routes";
import type { Sparklines } from "../api/types";

const BATCH_DELAY_MS = 60;
/** Batches are small, so that long names fit in a URL. */
const NAMES_PER_REQUEST = 24;

type Counts = Sparklines["counts"][string] | null;

type VersionedRef = VariableRef & { version: string | undefined };

interface PendingSparkline {
  ref: VersionedRef;
  signal: AbortSignal;
  resolve(counts: Promise<Counts>): void;
}

let pending: PendingSparkline[] = [];

function send() {
  const stillWanted = pending.filter(({ signal }) => !signal.aborted);
  pending = [];
  const byCheckpoint = group(stillWanted, ({ ref }) =>
    JSON.stringify([ref.run, ref.checkpoint, ref.version, ref.derive]),
  );
  for (const waiting of byCheckpoint.values()) {
    while (waiting[0]) {
      const { ref } = waiting[0];
      const batch = waiting.splice(0, NAMES_PER_REQUEST);
      const answer = ask("sparklines", {
        ...ref,
        variable: batch.map((one) => one.ref.variable),
      });
      for (const one of batch) {
        one.resolve(answer.then(({ result }) => result?.counts[one.ref.variable] ?? null));
      }
    }
  }
}

export function fetchSparkline(ref: VersionedRef, signal: AbortSignal): Promise<Counts> {
  if (pending.length === 0) setTimeout(send, BATCH_DELAY_MS);
  return new Promise((resolve) => pending.push({ ref, signal, resolve }));
}
