import {
  focusManager,
  QueryClient,
  queryOptions,
  type UseQueryResult,
  useQueries,
  useQuery,
} from "@tanstack/preact-query";
import { useRef } from "preact/hooks";
import { useRuns } from "../catalog/context";
import { expectedVersions, type Runs, versionsFor } from "../catalog/runs";
import { ApiError, ask, halt } from "./client";
import { askingFor } from "./efforts";
import type { Params, Result, Route, Slow } from "./routes";

/** Short at first, as the server itself waits a little; longer as large partial results pile up. */
const pollPause = (answers: number) => Math.min(40 * answers, 1500);

/** After this many, a checkpoint that is overwritten all the time is read as it happens to be. */
const TRIES_WITH_VERSION = 2;

const isTransient = (error: Error) =>
  error instanceof ApiError && (error.code === "changed" || error.code === "being_written");

export const queryClient = new QueryClient({
  defaultOptions: {
    queries: {
      // Keys hold the files' versions, so an answer never goes stale.
      staleTime: Number.POSITIVE_INFINITY,
      gcTime: 60_000,
      // The server is often on this machine, which need not be online.
      networkMode: "always",
      structuralSharing: false,
      retry: (failures, error) => isTransient(error) && failures < 3,
      retryDelay: (failures) => 250 * 2 ** failures,
    },
  },
});

export interface Answer<T> extends Slow<T> {
  error: Error | null;
  /** The query's key, which starts with its route and parameters. */
  key?: readonly unknown[];
}

/** Whether the work waits for the user: it is a long scan that was not asked for, or was stopped. */
export const isHeld = (answer?: Slow<unknown>) => Boolean(answer?.estimate || answer?.isStopped);

export const isBusy = (answer: Slow<unknown>) => !answer.done && !isHeld(answer);

/** `among` counts the requests that start together, whose costs add up. */
export function routeQuery<R extends Route>(
  route: R,
  params: Params<R>,
  runs: Runs,
  among?: number,
) {
  return queryOptions({
    queryKey: [route, params, versionsFor(runs, params)],
    queryFn: async ({ signal, queryKey }): Promise<Slow<Result<R>>> => {
      const state = queryClient.getQueryState<Slow<Result<R>>>(queryKey);
      const [failures, last] = [state?.fetchFailureCount ?? 0, state?.data];
      const expected = failures < TRIES_WITH_VERSION ? expectedVersions(runs, params) : {};
      const asking = { ...askingFor(route, params), among, seen: last?.revision };
      const answer = await ask(route, { ...params, ...expected, ...asking }, signal);
      // This poll may have crossed the request to pause.
      if (!focusManager.isFocused()) halt([answer], true);
      return answer.done || answer.result ? answer : { ...answer, result: last?.result ?? null };
    },
    refetchInterval: ({ state }) =>
      state.data && isBusy(state.data) && !state.error ? pollPause(state.dataUpdateCount) : false,
  });
}

export function toAnswer<T>(
  { data, error }: UseQueryResult<Slow<T>>,
  key?: readonly unknown[],
): Answer<T> {
  return {
    ...data,
    key,
    done: error !== null || (data?.done ?? false),
    progress: data?.progress ?? 0,
    result: error ? null : (data?.result ?? null),
    error,
  };
}

/** Asks, and keeps asking until the work is done. */
export function useAnswer<R extends Route>(route: R, params: Params<R>, enabled = true) {
  const query = routeQuery(route, params, useRuns());
  return toAnswer(useQuery({ ...query, enabled }), query.queryKey);
}

/** For event handlers: asks, and keeps asking until the work is done. */
export async function fetchResult<R extends Route>(route: R, params: Params<R>, runs: Runs) {
  const query = routeQuery(route, params, runs);
  let answer = await queryClient.fetchQuery(query);
  for (let answers = 1; !answer.done || !answer.result; answers++) {
    await new Promise((resume) => setTimeout(resume, pollPause(answers)));
    answer = await queryClient.fetchQuery({ ...query, staleTime: 0 });
  }
  return answer.result;
}

/**
 * Works on `atOnce` requests at a time, in order. A browser has about six connections to a server,
 * and a long list of slow requests must leave some for the viewer.
 */
export function useAnswers<R extends Route>(
  route: R,
  requests: Params<R>[],
  atOnce = Number.POSITIVE_INFINITY,
): Answer<Result<R>>[] {
  const runs = useRuns();
  let unfinished = 0;
  const queries = requests.map((params) => {
    const query = routeQuery(route, params, runs, requests.length);
    const state = queryClient.getQueryState<Slow<unknown>>(query.queryKey);
    const finished = state?.data?.done || isHeld(state?.data) || state?.error;
    return { ...query, enabled: Boolean(finished) || ++unfinished <= atOnce };
  });
  return useQueries({ queries }).map((result, i) => toAnswer(result, queries[i]?.queryKey));
}

/**
 * Shows the last result, as not done, until the next arrives. Without it a slider flickers.
 * A result is not kept for another `subject`.
 */
export function useHeld<T>(answer: Answer<T>, subject?: string): Answer<T> & { isStale: boolean } {
  const held = useRef({ subject, result: answer.result });
  if (answer.result || answer.done || held.current.subject !== subject) {
    held.current = { subject, result: answer.result };
  }
  const { result } = held.current;
  return { ...answer, result, isStale: result !== answer.result };
}

/** Keeps what was asked with its result, so that a held result is not taken for the new request's. */
export const withContext = <T, C>(answer: Answer<T>, context: C) => ({
  ...answer,
  result: answer.result && { ...context, value: answer.result },
});

/** Asks again for answers that depend on more than their keys hold. A held scan stays held. */
export function refresh(...routes: Route[]) {
  void queryClient.invalidateQueries({
    predicate: ({ queryKey: [route], state }) =>
      routes.includes(route as Route) && !isHeld(state.data as Slow<unknown>),
  });
}

/** All at once, as they tend to have failed for one reason. */
export function retryFailed() {
  void queryClient.invalidateQueries({ predicate: ({ state }) => state.error !== null });
}
