import { useMemo } from "preact/hooks";
import { formatInteger, formatNumber } from "../../lib/format";
import { type Size, useStable } from "../../lib/hooks";
import { Badge } from "../../ui/Badge";
import { ColourLegend } from "../ColourLegend";
import { pooledWidening } from "../colours";
import type { Cell } from "../plane";
import { Readout } from "../Readout";
import type { Scene } from "../scene";
import { isPair } from "../sides";
import { type Region, regionOfCell, spanOf } from "../viewport";
import { type Layer, rangeIn } from "./layers";
import { MAX_RINGS, OUTLIER_LIMITS, outliersIn } from "./marks";
import { MARKS } from "./paintMarks";

interface Props {
  scene: Scene;
  region: Region;
  pool: Size;
  /** The layers of each side. */
  drawn: { layers: Layer[]; limit: number | null }[];
  /** The cell whose value is shown. */
  cell: Cell | null;
  isBusy: boolean;
  /** False in a plot, and once the cells show their values. */
  isRinged: boolean;
  press(key: string): void;
}

function MarkLegend({ region, ...props }: Pick<Props, "drawn" | "region">) {
  const drawn = useStable(props.drawn);
  const flags = useMemo(
    () =>
      drawn
        .flatMap(({ layers }) => layers)
        .reduce((seen, { picture }) => picture.flags.reduce((a, b) => a | b, seen), 0),
    [drawn],
  );
  const outliers = useMemo(
    () =>
      Math.max(
        ...drawn.map(({ layers, limit }) => (limit ? outliersIn(layers, region, limit).length : 0)),
      ),
    [drawn, region],
  );
  return (
    <>
      {MARKS.filter(({ flag }) => flags & flag).map(({ label, path }) => (
        <span key={label} class="legend-entry">
          <svg class="mark" viewBox="-6.5 -6.5 13 13" aria-hidden="true">
            <path d={path} />
          </svg>
          {label}
        </span>
      ))}
      {outliers > 0 && (
        <span class="legend-entry" title={`Over ${OUTLIER_LIMITS} times the colour limit`}>
          <i class="dot hollow" />
          {outliers > MAX_RINGS ? `${MAX_RINGS} largest outliers` : "outlier"}
        </span>
      )}
    </>
  );
}

function ZoomButtons({ scene: { plane }, region, press }: Props) {
  const span = spanOf(region);
  const isWhole = span.height >= plane.height && span.width >= plane.width;
  const button = (key: string, label: string, text: string, disabled = false) => (
    <button
      type="button"
      aria-label={label}
      title={`${label} (${key})`}
      aria-disabled={disabled}
      onClick={() => press(key)}
    >
      {text}
    </button>
  );
  return (
    <fieldset class="segmented small" aria-label="Zoom">
      {button("-", "Zoom out", "−", isWhole)}
      {button("+", "Zoom in", "+")}
      {button("0", "Fit", "Fit", isWhole)}
    </fieldset>
  );
}

/** The legend for colours and marks, with a note if the picture is sampled or downsampled. */
export function PictureFooter(props: Props) {
  const { scene, region, pool, drawn, cell, isBusy } = props;
  const isPlot = scene.plane.rows.length === 0;
  const layers = drawn.flatMap((one) => one.layers);
  const isPooled = pool.height * pool.width > 1;
  const binShape = (isPlot ? [pool.width] : [pool.height, pool.width]).map(formatInteger).join("×");
  const isSampled = layers.some(({ picture }) => picture.sampled);
  const pooling = isSampled
    ? "Each bin shows one of its cells until all are read."
    : `Each bin shows its ${isPlot ? "range" : "most extreme cell"}.`;
  const hint = isPooled
    ? `${pooling} Scroll to zoom in.`
    : "Scroll to zoom, drag to pan, point for a value.";
  const bin =
    cell && isPooled && !isPair(scene.view) && !isBusy && rangeIn(layers, regionOfCell(cell));
  return (
    <div class="viewer-footer">
      <div class="legend">
        {!isPlot && (
          <ColourLegend scene={scene} widening={pooledWidening(pool.height * pool.width)} />
        )}
        {scene.dtype.startsWith("complex") && <Badge>magnitudes</Badge>}
        {isSampled ? (
          <Badge tone="warning" title={pooling}>
            sampled
          </Badge>
        ) : (
          isPooled && <Badge title={pooling}>pooled {binShape}</Badge>
        )}
        <MarkLegend region={region} drawn={props.isRinged ? drawn : [{ layers, limit: null }]} />
      </div>
      <div class="toolbar">
        <Readout {...{ scene, cell, hint }} />
        {bin && (
          <span class="muted clip">bin: {bin.map((end) => formatNumber(end, 3)).join(" to ")}</span>
        )}
        <ZoomButtons {...props} />
      </div>
    </div>
  );
}
