import { decodePicture } from "./picture";
import type { Params, Result, Route, Slow } from "./routes";
import { type Failure, type Problem, SLOW_ROUTES } from "./types";

export class ApiError extends Error {
  readonly code: Problem["code"];

  constructor(problem: Problem) {
    super(problem.message);
    this.code = problem.code;
  }
}

/** The files are no longer those that the catalog lists. */
export const isOutdated = (error: unknown) =>
  error instanceof ApiError && (error.code === "gone" || error.code === "changed");

/** Relative, so that it holds under `--path_prefix` and behind a proxy. */
export function routeUrl(route: string, params: object): string {
  const query = new URLSearchParams();
  for (const [key, value] of Object.entries(params)) {
    if (value == null) continue;
    if (!Array.isArray(value)) query.set(key, String(typeof value === "boolean" ? +value : value));
    else for (const one of value) query.append(key, Array.isArray(one) ? JSON.stringify(one) : one);
  }
  return `${route}?${query}`;
}

export async function get(route: string, params: object, signal?: AbortSignal): Promise<Response> {
  const response = await fetch(routeUrl(route, params), { signal }).catch((error) => {
    throw signal?.aborted ? error : new Error("TensorBoard does not answer. Is it still running?");
  });
  if (response.ok) return response;
  const body: Partial<Failure> | null = await response.json().catch(() => null);
  if (body?.error) throw new ApiError(body.error);
  throw new Error(`TensorBoard answered ${response.status} ${response.statusText}; see its log.`);
}

/** Quick routes answer as slow ones that are done, so that callers know a single form. */
export async function ask<R extends Route>(
  route: R,
  params: Params<R>,
  signal?: AbortSignal,
): Promise<Slow<Result<R>>> {
  const response = await get(route, params, signal);
  if (route === "picture") return decodePicture(await response.arrayBuffer()) as Slow<Result<R>>;
  const body = await response.json();
  return SLOW_ROUTES.includes(route) ? body : { done: true, progress: 1, result: body };
}
