import { useMemo } from "preact/hooks";
import { formatInteger } from "../../lib/format";
import type { Size } from "../../lib/hooks";
import { Badge } from "../../ui/Badge";
import type { Layer } from "./layers";
import { MARKS } from "./paintMarks";

function LayerMarks({ layers }: { layers: Layer[] }) {
  const flags = useMemo(
    () => layers.reduce((seen, { picture }) => picture.flags.reduce((a, b) => a | b, seen), 0),
    [layers],
  );
  return MARKS.filter(({ flag }) => flags & flag).map(({ label, path }) => (
    <span key={label} class="legend-entry">
      <svg class="mark" viewBox="-6.5 -6.5 13 13" aria-hidden="true">
        <path d={path} />
      </svg>
      {label}
    </span>
  ));
}

interface Props {
  layers: Layer[];
  pool: Size;
  isPlot: boolean;
}

/** Says what the marks mean, and when the picture is less than the exact values. */
export function PictureNotes({ layers, pool, isPlot }: Props) {
  const isSampled = layers.some(({ picture }) => picture.sampled);
  const [rows, columns] = [formatInteger(pool.height), formatInteger(pool.width)];
  const pooling = isPlot ? `range of each ${columns}` : `extreme of each ${rows}×${columns}`;
  return (
    <>
      <LayerMarks layers={layers} />
      {isSampled && <Badge tone="warning">sampled, refining…</Badge>}
      {!isSampled && pool.height * pool.width > 1 && (
        <Badge title="There are more cells than pixels. Zoom in to see single cells.">
          pooled: {pooling}
        </Badge>
      )}
    </>
  );
}
