import { mean } from "d3-array";
import "./notice.css";

/** Enough to be seen as a bar that has started. */
export const LEAST_PROGRESS = 0.04;

interface Props {
  label: string;
  of: { done: boolean; progress: number }[];
}

/** A thin line that takes no room, along the top of the nearest positioned element. */
export function Progress({ label, of }: Props) {
  if (of.every(({ done }) => done)) return null;
  const share = mean(of, ({ done, progress }) => (done ? 1 : progress)) ?? 0;
  return <progress class="edge" aria-label={label} value={Math.max(share, LEAST_PROGRESS)} />;
}
