import { useState } from "preact/hooks";
import type { Answer } from "../api/queries";
import type { Distribution } from "../api/types";
import { formatInteger, formatNumber } from "../lib/format";
import { clamp } from "../lib/numbers";
import { useSettings } from "../state/location";
import { Bars } from "./Bars";
import "./charts.css";

interface Props {
  of: Answer<Distribution>;
  /** What is counted, such as "values". */
  subject: string;
  colour?: string;
}

export function HistogramChart({ of, subject, colour = "bars" }: Props) {
  const [bin, setBin] = useState<number | null>(null);
  // The histogram covers the whole variable, regardless of the viewer's selection.
  const extent = useSettings("select").select ? `all ${subject}` : subject;
  if (!of.result || of.result.summary.min === null) return <div class="histogram" />;
  const { counts, edges } = of.result.histogram;
  const edge = (position: number) => formatNumber(edges.at(position), 3);
  return (
    <div
      class="histogram"
      style={{ color: `var(--${colour})` }}
      onPointerLeave={() => setBin(null)}
      onPointerMove={({ clientX, currentTarget }) => {
        const { left, width } = currentTarget.getBoundingClientRect();
        setBin(clamp(Math.floor(((clientX - left) / width) * counts.length), 0, counts.length - 1));
      }}
    >
      <Bars counts={counts} label={`Histogram of ${subject}, from ${edge(0)} to ${edge(-1)}`} />
      {bin === null ? (
        <div class="histogram-axis">
          <span>{edge(0)}</span>
          <span>{of.result.sampled ? `sampled ${subject}` : extent}</span>
          <span>{edge(-1)}</span>
        </div>
      ) : (
        <div class="histogram-axis pointed">
          {edge(bin)} to {edge(bin + 1)}: {formatInteger(counts[bin] ?? 0)}
        </div>
      )}
    </div>
  );
}
