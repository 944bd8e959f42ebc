import { assemble } from "./parts";
import { decodePicture } from "./picture";
import type { Params, Result, Route, Slow } from "./routes";
import { type Asking, type Failure, type Problem, SLOW_ROUTES } from "./types";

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
  params: Params<R> & Asking,
  signal?: AbortSignal,
): Promise<Slow<Result<R>>> {
  const response = await get(route, { ...params, in_parts: true }, signal);
  if (route === "picture") return decodePicture(await response.arrayBuffer()) as Slow<Result<R>>;
  const fetchPart = async (digest: string) => (await get("part", { digest }, signal)).text();
  const body = await assemble(await response.text(), fetchPart);
  const slow = SLOW_ROUTES.includes(route) ? body : { done: true, progress: 1, result: body };
  return slow as Slow<Result<R>>;
}

/** If this request is lost, the jobs still end soon after the polls do. */
export function halt(answers: Slow<unknown>[], pause: boolean) {
  const job = answers.flatMap(({ job, estimate }) => (job && !estimate ? job : []));
  if (job.length > 0) get("halt", { job, pause }).catch(() => {});
}
