import { useMemo } from "preact/hooks";
import { formatNumber } from "../../lib/format";
import { useSize, useStable } from "../../lib/hooks";
import { Badge } from "../../ui/Badge";
import { Failure } from "../../ui/Notice";
import { Progress } from "../../ui/Progress";
import { ColourLegend } from "../ColourLegend";
import { pooledWidening } from "../colours";
import { transposePlane } from "../plane";
import { Readout } from "../Readout";
import { limitOf, type Scene } from "../scene";
import { isPair } from "../sides";
import { frameOf, poolOf, readRegion, spanOf, transposeRegion, writeRegion } from "../viewport";
import { rangeIn, regionOfCell, tilesFor } from "./layers";
import { Panel, PanelTitle } from "./Panel";
import { PictureNotes } from "./PictureNotes";
import { TOP_AXIS_PX } from "./paintAxes";
import { outliersIn } from "./paintMarks";
import { layOutPanels, PANEL_GAP_PX, splitIntoBands } from "./panels";
import { useLayers } from "./useLayers";
import { useViewport } from "./useViewport";

/** A plane with one axis is a column in the grid and in the URL, but a plot runs across. */
function turnedForPlot(scene: Scene): Scene {
  const { plane, marked } = scene;
  const turned = transposePlane(plane);
  return {
    ...scene,
    plane: turned,
    window: scene.window && writeRegion(transposeRegion(readRegion(scene.window, plane))),
    marked: marked && { row: marked.column, column: marked.row },
    amend: ({ window, ...rest }) =>
      scene.amend(
        window
          ? { ...rest, window: writeRegion(transposeRegion(readRegion(window, turned))) }
          : rest,
      ),
  };
}

/** The heat map or, for one axis, the plot: a panel for each side, moving together. */
export function PictureView(props: { scene: Scene }) {
  const isPlot = props.scene.plane.columns.length === 0;
  const scene = isPlot ? turnedForPlot(props.scene) : props.scene;
  const { plane, marked } = scene;
  const titled = isPair(scene.view);

  const [stage, size] = useSize();
  const { panels, stacked, bands, gutter, room } = layOutPanels(plane, scene.sides, size, titled);
  const { region, pointed, gestures } = useViewport(scene, room);
  const frame = isPlot ? room : frameOf(region, room, plane.rows.length > 1);
  const pool = isPlot ? poolOf(region, frame, 1) : poolOf(region, frame);
  const widening = pooledWidening(pool.height * pool.width);
  const tiles = size.width > 0 ? tilesFor(region, pool, plane) : [];
  const bySide = {
    a: useLayers(scene, "a", tiles),
    b: useLayers(scene, "b", tiles),
    delta: useLayers(scene, "delta", tiles),
  };

  const shown = scene.sides.map((side) => bySide[side]);
  const layers = useStable(shown.flatMap((one) => one.layers));
  const answers = shown.flatMap((one) => one.answers);
  const failed = answers.find(({ error }) => error);
  const isBusy = shown.some(({ isCurrent }) => !isCurrent) || answers.some(({ done }) => !done);
  const span = spanOf(region);
  const isWhole = span.height >= plane.height && span.width >= plane.width;
  const { limits, sides } = scene;
  const drawn = useStable(
    sides.map((side) => ({ layers: bySide[side].layers, limit: limitOf(limits, side) })),
  );
  const hasOutliers = useMemo(
    () =>
      !isPlot &&
      drawn.some(
        (one) => one.limit && outliersIn(one.layers, region, one.limit * widening).length > 0,
      ),
    [isPlot, drawn, region, widening],
  );
  const cell = pointed ?? marked;
  const isPooled = pool.height * pool.width > 1;
  const bin = cell && isPooled && !titled && !isBusy ? rangeIn(layers, regionOfCell(cell)) : null;
  const hint = isPooled
    ? `Each bin shows its ${isPlot ? "range" : "most extreme cell"}. Scroll to zoom in.`
    : "Scroll to zoom, drag to pan, point for a value.";
  const zoomButton = (key: string, label: string, text: string, disabled = false) => (
    <button
      type="button"
      aria-label={label}
      title={`${label} (${key})`}
      aria-disabled={disabled}
      onClick={() => gestures.press(key)}
    >
      {text}
    </button>
  );

  return (
    <>
      <div class="stage" ref={stage} aria-busy={!failed && isBusy}>
        <Progress label="Reading values" of={answers} />
        {failed?.error ? (
          <Failure error={failed.error} retry={failed.retry} />
        ) : (
          <div
            class="panels"
            style={{ flexDirection: stacked ? "column" : "row", gap: `${PANEL_GAP_PX}px` }}
          >
            {panels.map((sides, position) => {
              const limit = limitOf(limits, sides[0] ?? "a");
              const x = stacked || position === 0 ? gutter : 0;
              const drawings = splitIntoBands(region, bands).map((band) => ({
                plane,
                region: band,
                box: {
                  x,
                  y: TOP_AXIS_PX,
                  width: Math.floor(frame.width / bands),
                  height: frame.height,
                },
                content: sides.map((side) => ({ side, layers: bySide[side].layers })),
                limit: limit === null ? null : limit * widening,
              }));
              return (
                <div key={sides.join()}>
                  {titled && <PanelTitle {...{ sides, isPlot }} indent={x} />}
                  {drawings.map((drawing, band) => (
                    <Panel key={band} {...{ drawing, titled, marked, pointed, gestures }} />
                  ))}
                </div>
              );
            })}
          </div>
        )}
      </div>
      <div class="viewer-footer">
        <div class="legend">
          {!isPlot && <ColourLegend scene={scene} widening={widening} />}
          {scene.dtype.startsWith("complex") && <Badge>magnitudes</Badge>}
          <PictureNotes {...{ layers, pool, isPlot, hasOutliers }} />
        </div>
        <div class="toolbar">
          <Readout {...{ scene, cell, hint }} />
          {bin && (
            <span class="muted clip">
              bin: {bin.map((end) => formatNumber(end, 3)).join(" to ")}
            </span>
          )}
          <fieldset class="segmented small" aria-label="Zoom">
            {zoomButton("-", "Zoom out", "−", isWhole)}
            {zoomButton("+", "Zoom in", "+")}
            {zoomButton("0", "Fit", "Fit", isWhole)}
          </fieldset>
        </div>
      </div>
    </>
  );
}
