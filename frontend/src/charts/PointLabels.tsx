import type { Label } from "./labels";
import "./charts.css";

/** The width of a label is only estimated, so each is anchored on the side that faces its point. */
export function PointLabels({ labels }: { labels: Label[] }) {
  return labels.map(({ row, text, at: [x], left, top, width, height }) => {
    const anchor = left > x ? "start" : left + width < x ? "end" : "middle";
    const offset = { start: 0, middle: width / 2, end: width }[anchor];
    return (
      <text
        key={row}
        class="point-label"
        x={left + offset}
        y={top + height - 2.5}
        text-anchor={anchor}
      >
        {text}
      </text>
    );
  });
}
