/** The part of a run or a comparison that is read, as it was typed. Empty means all. */
import type { Settings } from "../state/settings";

export const STEP_KEYS = ["first_step", "last_step", "every"] as const;

export type Scope = Partial<Pick<Settings, "within" | (typeof STEP_KEYS)[number]>>;

export const stepsRequest = (scope: Scope) =>
  Object.fromEntries(STEP_KEYS.flatMap((key) => (scope[key] ? [[key, Number(scope[key])]] : [])));

/** A phrase such as "steps from 100, every 2 saves", or an empty one for the whole. */
export function describeScope({ within, first_step, last_step, every }: Scope): string {
  const ends = [first_step && `from ${first_step}`, last_step && `up to ${last_step}`];
  const parts = [
    within && `variables that match “${within}”`,
    ends.some(Boolean) && ["steps", ...ends].filter(Boolean).join(" "),
    Number(every) > 1 && `one save in ${every}`,
  ];
  return parts.filter(Boolean).join(", ");
}
