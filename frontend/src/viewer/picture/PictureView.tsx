import { useSize } from "../../lib/hooks";
import { Failure } from "../../ui/Notice";
import { Progress } from "../../ui/Progress";
import { pooledWidening } from "../colours";
import type { Mode } from "../modes";
import { transposePlane } from "../plane";
import { limitOf, type Scene } from "../scene";
import { isNumeric, isPair, type Side } from "../sides";
import { frameOf, poolOf, poolOfPlot, readRegion, transposeRegion, writeRegion } from "../viewport";
import { tilesFor } from "./layers";
import { Panel, PanelTitle } from "./Panel";
import { PictureFooter } from "./PictureFooter";
import { TOP_AXIS_PX } from "./paintAxes";
import { fitsValues } from "./paintMap";
import { layOutPanels, PANEL_GAP_PX, splitIntoBands } from "./panels";
import { project } from "./projection";
import { useLayers } from "./useLayers";
import { useViewport } from "./useViewport";

/** Transposes a one-axis plane: it is a column in the grid and the URL, but a row in a plot. */
function transposeForPlot(scene: Scene): Scene {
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
function PictureView(props: { scene: Scene }) {
  const isPlot = props.scene.plane.columns.length === 0;
  const scene = isPlot ? transposeForPlot(props.scene) : props.scene;
  const { plane, marked } = scene;
  const titled = isPair(scene.view);

  const [stage, size] = useSize();
  const { panels, stacked, bands, gutter, room } = layOutPanels(plane, scene.sides, size, titled);
  const { region, pointed, gestures } = useViewport(scene, room);
  const frame = isPlot ? room : frameOf(region, room, plane.rows.length > 1);
  const pool = isPlot ? poolOfPlot(region, frame) : poolOf(region, frame);
  const widening = pooledWidening(pool.height * pool.width);
  const tiles = size.width > 0 ? tilesFor(region, pool, plane) : [];
  const bySide = {
    a: useLayers(scene, "a", tiles),
    b: useLayers(scene, "b", tiles),
    delta: useLayers(scene, "delta", tiles),
  };

  const limitFor = (side: Side) => {
    const limit = limitOf(scene.limits, side);
    return limit === null ? null : limit * widening;
  };
  const shown = scene.sides.map((side) => bySide[side]);
  const answers = shown.flatMap((one) => one.answers);
  const error = answers.find((answer) => answer.error)?.error;
  const isBusy = shown.some(({ isCurrent }) => !isCurrent) || answers.some(({ done }) => !done);

  return (
    <>
      <div class="stage" ref={stage} aria-busy={!error && isBusy}>
        <Progress label="Reading values" of={answers} />
        {error ? (
          <Failure error={error} />
        ) : (
          <div
            class={shown.some(({ isStale }) => isStale) ? "panels stale" : "panels"}
            style={{ flexDirection: stacked ? "column" : "row", gap: `${PANEL_GAP_PX}px` }}
          >
            {panels.map((sides, position) => {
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
                limit: limitFor(sides[0] ?? "a"),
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
      <PictureFooter
        {...{ scene, region, pool, isBusy }}
        isRinged={!isPlot && !fitsValues(project(region, { x: 0, y: 0, ...frame }).cell)}
        cell={pointed ?? marked}
        drawn={scene.sides.map((side) => ({ layers: bySide[side].layers, limit: limitFor(side) }))}
        press={gestures.press}
      />
    </>
  );
}

export const PICTURE_MODE: Mode = {
  id: "picture",
  label: (rank) => (rank === 1 ? "Plot" : "Heat map"),
  supports: ({ dtype }, rank) => isNumeric(dtype) && rank > 0,
  OfPlane: PictureView,
};
