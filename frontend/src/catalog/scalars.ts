/** What the sidebar and History share about the scalar beside a run's saves. */
import type { SaveScalar, ScalarChoice, Scalars } from "../api/types";
import { formatNumber } from "../lib/format";
import type { Settings } from "../state/settings";

export function scalarRequest(
  run: string,
  { scalar, placement }: Pick<Settings, "scalar" | "placement">,
) {
  const [source, tag] = scalar ?? [];
  const placements = placement
    .filter(([of]) => of === run)
    .map(([, tag, formula]): [string, string] => [tag, formula]);
  return { run, source, tag, placements };
}

export const isChosenIn = ({ chosen }: Scalars, { source, tag }: ScalarChoice) =>
  source === chosen?.source && tag === chosen.tag;

export const chosenLabel = (scalars: Scalars) =>
  scalars.choices.find((choice) => isChosenIn(scalars, choice))?.label ?? "";

/** The step is the log's own, which may count epochs. */
export const describeValue = (scalars: Scalars, { value, step, exact }: SaveScalar) =>
  `${chosenLabel(scalars)} ${formatNumber(value)} at step ${step} of the log` +
  (exact ? "" : ", the last before this save");
