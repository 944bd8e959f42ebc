import { max } from "d3-array";

/** A non-empty bin has at least this height, so that outliers are visible. */
const MIN_HEIGHT = 0.035;

/** Counts as bars that fill the element. */
export function Bars({ counts, label }: { counts: number[]; label: string }) {
  const tallest = max(counts) || 1;
  const bars = counts.map((count, bin) =>
    count > 0 ? `M${bin + 0.08} 1v-${Math.max(count / tallest, MIN_HEIGHT)}h0.84V1z` : "",
  );
  return (
    <svg
      class="bars"
      role="img"
      aria-label={label}
      viewBox={`0 0 ${counts.length} 1`}
      preserveAspectRatio="none"
    >
      <path d={bars.join("")} />
    </svg>
  );
}
