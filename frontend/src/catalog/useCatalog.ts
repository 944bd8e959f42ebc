import { replaceEqualDeep, useQuery } from "@tanstack/preact-query";
import { useEffect, useRef } from "preact/hooks";
import { isOutdated } from "../api/client";
import {
  type Answer,
  queryClient,
  refresh,
  retryFailed,
  routeQuery,
  toAnswer,
} from "../api/queries";
import type { RunList } from "../api/types";
import { createStore, useStore } from "../lib/store";

const RESCAN_PAUSE_MS = 3000;

export const newScan = () => Math.random().toString(36).slice(2);
const scans = createStore({ scan: newScan(), show: [] as string[] });
let shown: string[] = [];

/** Starts a scan unless one is running, so that frequent reloads cannot keep it from ending. */
function rescan() {
  const query = queryClient
    .getQueryCache()
    .find({ queryKey: ["catalog"], exact: false, type: "active" });
  const running = query && !query.state.error && !(query.state.data as Answer<RunList>)?.done;
  if (!running) scans.set({ scan: newScan(), show: shown });
}

export function reload() {
  rescan();
  retryFailed();
  // These also depend on event files and on Verify, which their cache keys do not cover.
  refresh("scalars", "history");
}

let pause: { isAskedAgain: boolean } | null = null;

/**
 * Rescans now, or at the end of the pause that follows a rescan. Without the pause, a file that is
 * overwritten constantly would keep restarting the tab.
 */
export function rescanSoon() {
  if (pause) {
    pause.isAskedAgain = true;
    return;
  }
  rescan();
  const current = { isAskedAgain: false };
  pause = current;
  setTimeout(() => {
    pause = null;
    if (current.isAskedAgain) rescanSoon();
  }, RESCAN_PAUSE_MS);
}

const rescanWhenOutdated = () =>
  queryClient.getQueryCache().subscribe((event) => {
    const error = event.type === "updated" && "error" in event.action && event.action.error;
    if (isOutdated(error)) rescanSoon();
  });

/** In a large bucket, the server reads the headers only of the runs that it knows are on show. */
export function useShownRuns(answer: Answer<RunList>, names: string[]) {
  const isWanted =
    answer.done &&
    !answer.error &&
    answer.result?.runs.some((run) => run.unread && names.includes(run.name));
  useEffect(() => {
    shown = [...new Set(names)];
    if (isWanted) rescan();
  }, [isWanted, JSON.stringify(names)]);
}

/** The first scan is shown as it progresses. A later scan replaces it only once finished. */
export function useCatalog(): Answer<RunList> & { complete: boolean } {
  const scan = useStore(scans);
  const answer = toAnswer(useQuery({ ...routeQuery("catalog", scan, new Map()), gcTime: 0 }));
  const whole = useRef<RunList | null>(null);
  if (answer.done && answer.result) whole.current = replaceEqualDeep(whole.current, answer.result);
  const result = whole.current ?? answer.result;

  const isWaiting =
    result?.runs.length === 0 ||
    result?.runs.some((run) =>
      run.checkpoints.some(({ problem }) => problem?.code === "being_written"),
    );
  useEffect(() => {
    if (!isWaiting) return;
    // TensorBoard hides the frame while another of its tabs is open.
    const timer = setInterval(
      () => !document.hidden && innerWidth > 0 && rescan(),
      RESCAN_PAUSE_MS,
    );
    return () => clearInterval(timer);
  }, [isWaiting]);

  useEffect(rescanWhenOutdated, []);
  // A similar run, or an adapter's base, may be anywhere in the catalog.
  useEffect(() => refresh("relatives", "derivations"), [result]);

  return { ...answer, result, complete: whole.current !== null };
}
