/** What the user has agreed to read. It is kept out of links, so that none starts a long scan. */
import type { Asking } from "./types";

export type Effort = NonNullable<Asking["effort"]>;

/** Keeps the address of a poll short. */
const NAMES_SENT = 60;
const LONGEST_NAME = 300;
/** History's metrics that come from one and the same scan. */
const OF_ONE_SCAN: unknown[] = ["previous", "norm", "zeros"];

const efforts = new Map<string, Effort>();
let onScreen: string[] = [];

/** A request without what only chooses a view of its result. */
function subjectOf(route: unknown, params: unknown): string {
  const { by, role, metric, ...read } = params as Record<string, unknown>;
  return JSON.stringify([route, read, OF_ONE_SCAN.includes(metric) || [metric, role]]);
}

export const effortFor = (route: unknown, params: unknown): Effort =>
  efforts.get(subjectOf(route, params)) ?? "ask";

export function setEffort(route: unknown, params: unknown, effort: Effort) {
  efforts.set(subjectOf(route, params), effort);
}

/** A long scan reads these variables first. */
export function setOnScreen(names: string[]) {
  onScreen = names.filter(({ length }) => length <= LONGEST_NAME).slice(0, NAMES_SENT);
}

export function askingFor(route: unknown, params: unknown): Asking {
  const effort = effortFor(route, params);
  return effort === "ask" ? {} : { effort, on_screen: effort === "all" ? onScreen : [] };
}
