/** Starts, stops and pauses the scans behind slow answers. */
import { focusManager } from "@tanstack/preact-query";
import { onVisibility } from "../host/host";
import { halt } from "./client";
import { type Effort, effortFor, setEffort } from "./efforts";
import { type Answer, queryClient } from "./queries";
import type { Slow } from "./routes";

export const effortOf = ({ key = [] }: Answer<unknown>) =>
  key.length > 0 ? effortFor(key[0], key[1]) : "ask";

function update(queryKey: readonly unknown[], change: Partial<Slow<unknown>>) {
  queryClient.setQueryData<Slow<unknown>>(queryKey, (data) => data && { ...data, ...change });
}

export function startScan(answers: Answer<unknown>[], effort: Effort) {
  for (const { key, done } of answers) {
    if (!key || done) continue;
    setEffort(key[0], key[1], effort);
    update(key, { estimate: null, isStopped: false, seconds_left: null });
    void queryClient.refetchQueries({ queryKey: key, exact: true });
  }
}

/** What is on the screen stays, and the server has cached what it finished. */
export async function stop(answers: Answer<unknown>[]) {
  for (const answer of answers) {
    const { key, done } = answer;
    if (!key || done) continue;
    if (effortOf(answer) === "all") setEffort(key[0], key[1], "quick");
    await queryClient.cancelQueries({ queryKey: key, exact: true });
    const unread = { done: false, progress: 0, result: null };
    queryClient.setQueryData<Slow<unknown>>(key, (data) => ({
      ...(data ?? unread),
      isStopped: true,
    }));
  }
  halt(answers, false);
}

/** Polling rests while the tab is out of sight, and the first poll after that resumes a job. */
export function pauseWhileHidden() {
  focusManager.setEventListener((setFocused) => {
    onVisibility((isVisible) => {
      setFocused(isVisible);
      if (isVisible) return;
      const active = queryClient.getQueriesData<Slow<unknown>>({ type: "active" });
      halt(
        active.flatMap(([, data]) => data ?? []),
        true,
      );
    });
    return undefined;
  });
}
