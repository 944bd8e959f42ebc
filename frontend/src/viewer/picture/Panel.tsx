import { useCallback, useMemo } from "preact/hooks";
import { paletteColour } from "../../catalog/colours";
import { useDark } from "../../host/host";
import { useStable } from "../../lib/hooks";
import type { Cell, Plane } from "../plane";
import { SIDE_LABELS, type Side } from "../sides";
import type { Region } from "../viewport";
import { Canvas } from "./Canvas";
import { nonFiniteMarks, outlierRings, type SideLayers } from "./marks";
import { paintColumnAxis, paintRowAxis } from "./paintAxes";
import { fitsValues, paintMap } from "./paintMap";
import { paintMarks, paintOutline, paintRings } from "./paintMarks";
import { paintPlot, paintRule } from "./paintPlot";
import { type Ctx, clipped, type Projection, project } from "./projection";
import { type Gestures, Surface } from "./Surface";

const CURVE_COLOURS: Record<Side, string> = {
  a: paletteColour(0),
  b: paletteColour(1),
  delta: "change",
};

interface Drawing {
  plane: Plane;
  region: Region;
  box: Projection["box"];
  content: SideLayers[];
  /** Null until the colour scale is known. */
  limit: number | null;
}

interface Props {
  drawing: Drawing;
  titled: boolean;
  marked: Cell | null;
  pointed: Cell | null;
  gestures: Gestures;
}

function marksOf({ plane, region, box, content, limit }: Drawing) {
  const projection = project(region, box);
  const isRinged = plane.rows.length > 0 && limit !== null && !fitsValues(projection.cell);
  const rings = isRinged ? content.flatMap((one) => outlierRings(projection, one, limit)) : [];
  return { ...nonFiniteMarks(projection, content), rings };
}

function paintValues(ctx: Ctx, { plane, region, box, content, limit }: Drawing, dark: boolean) {
  const projection = project(region, box);
  const layers = content.flatMap((one) => one.layers);
  paintColumnAxis(ctx, projection, plane);
  if (plane.rows.length === 0) {
    const curves = content.map(({ side, layers }) => ({
      layers,
      colour: CURVE_COLOURS[side],
      dashed: side === "b",
    }));
    paintPlot(ctx, projection, curves);
  } else if (limit !== null) {
    if (box.x > 0) paintRowAxis(ctx, projection, plane);
    clipped(ctx, projection, () => paintMap(ctx, projection, plane, layers, { limit, dark }));
  }
}

/** One heat map or plot. The cursor has its own canvas, so hovering does not redraw the data. */
export function Panel({ titled, marked, pointed, gestures, ...props }: Props) {
  const dark = useDark();
  const drawing = useStable(props.drawing);
  const { plane, region, box, content } = drawing;
  const isPlot = plane.rows.length === 0;
  const projection = project(region, box);
  const size = { width: box.x + box.width, height: box.y + box.height };
  const { marks, isCrowded, rings } = useMemo(() => marksOf(drawing), [drawing]);
  const paintContent = useCallback(
    (ctx: Ctx) => {
      paintValues(ctx, drawing, dark);
      clipped(ctx, projection, () => {
        paintRings(ctx, rings);
        paintMarks(ctx, marks, isCrowded);
      });
    },
    [drawing, dark],
  );
  const paintCursors = (ctx: Ctx) =>
    clipped(ctx, projection, () => {
      const paintCursor = isPlot ? paintRule : paintOutline;
      if (pointed) paintCursor(ctx, projection, pointed, 1);
      if (marked) paintCursor(ctx, projection, marked, 2);
    });
  const names = content.map(({ side }) => SIDE_LABELS[side]).join(" and ");
  return (
    <Surface
      label={`${isPlot ? "Plot" : "Heat map"}${titled ? ` of ${names}` : ""}`}
      projection={projection}
      gestures={gestures}
      marks={[...marks, ...rings]}
    >
      <Canvas size={size} paint={paintContent} />
      <Canvas size={size} paint={paintCursors} />
    </Surface>
  );
}

interface TitleProps {
  sides: Side[];
  isPlot: boolean;
  indent: number;
}

export function PanelTitle({ sides, isPlot, indent }: TitleProps) {
  return (
    <div class="panel-title" style={{ paddingLeft: `${indent}px` }}>
      {sides.map((side) => (
        <span key={side}>
          {side === "delta" ? "Δ = B − A" : SIDE_LABELS[side]}
          {isPlot && (
            <i class={`stroke ${side}`} style={{ color: `var(--${CURVE_COLOURS[side]})` }} />
          )}
        </span>
      ))}
    </div>
  );
}
