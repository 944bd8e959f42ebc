/** Gathers the sparklines that the rows in sight ask for into a few requests. */
import { group } from "d3-array";
import { ask } from "../api/client";
import type { Sparklines, VariableRef } from "../api/types";

const GATHER_MS = 60;
/** Few enough that long names fit a URL. */
const NAMES_A_REQUEST = 24;

type Counts = Sparklines["counts"][string];

type VersionedRef = VariableRef & { version: string | undefined };

interface Wish {
  ref: VersionedRef;
  signal: AbortSignal;
  resolve(counts: Promise<Counts>): void;
}

let wishes: Wish[] = [];

function send() {
  const stillWanted = wishes.filter(({ signal }) => !signal.aborted);
  wishes = [];
  const byCheckpoint = group(stillWanted, ({ ref }) =>
    JSON.stringify([ref.run, ref.checkpoint, ref.version]),
  );
  for (const waiting of byCheckpoint.values()) {
    while (waiting[0]) {
      const { ref } = waiting[0];
      const batch = waiting.splice(0, NAMES_A_REQUEST);
      const answer = ask("sparklines", {
        ...ref,
        variable: batch.map((wish) => wish.ref.variable),
      });
      for (const wish of batch) {
        wish.resolve(answer.then(({ result }) => result?.counts[wish.ref.variable] ?? null));
      }
    }
  }
}

export function fetchSparkline(ref: VersionedRef, signal: AbortSignal): Promise<Counts> {
  if (wishes.length === 0) setTimeout(send, GATHER_MS);
  return new Promise((resolve) => wishes.push({ ref, signal, resolve }));
}
