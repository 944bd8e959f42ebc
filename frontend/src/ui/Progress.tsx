import { mean } from "d3-array";
import { isBusy } from "../api/queries";
import type { Slow } from "../api/routes";
import "./notice.css";

/** The bar is never shorter than this, so that it is visible from the start. */
export const MIN_PROGRESS = 0.04;

interface Props {
  label: string;
  of: Slow<unknown>[];
}

/** A progress bar laid over the top edge of the nearest positioned ancestor. */
export function Progress({ label, of }: Props) {
  if (!of.some(isBusy)) return null;
  const share = mean(of, ({ done, progress }) => (done ? 1 : progress)) ?? 0;
  return <progress class="edge" aria-label={label} value={Math.max(share, MIN_PROGRESS)} />;
}
