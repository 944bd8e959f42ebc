import { useMemo } from "preact/hooks";
import { formatInteger } from "../../lib/format";
import type { Size } from "../../lib/hooks";
import { Badge } from "../../ui/Badge";
import type { Layer } from "./layers";
import { MARKS, OUTLIER_LIMITS } from "./paintMarks";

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
  hasOutliers: boolean;
}

/** Says what the marks mean, and when the picture is less than the exact values. */
export function PictureNotes({ layers, pool, isPlot, hasOutliers }: Props) {
  const isSampled = layers.some(({ picture }) => picture.sampled);
  const [rows, columns] = [formatInteger(pool.height), formatInteger(pool.width)];
  const bin = isPlot ? columns : `${rows}×${columns}`;
  return (
    <>
      <LayerMarks layers={layers} />
      {hasOutliers && (
        <span class="legend-entry" title={`Over ${OUTLIER_LIMITS} times the colour limit`}>
          <i class="dot hollow" />
          outlier
        </span>
      )}
      {isSampled && <Badge tone="warning">sampled</Badge>}
      {!isSampled && pool.height * pool.width > 1 && (
        <Badge title={`Each bin shows the ${isPlot ? "range" : "most extreme"} of ${bin} cells`}>
          pooled {bin}
        </Badge>
      )}
    </>
  );
}
