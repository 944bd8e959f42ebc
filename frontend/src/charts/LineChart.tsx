import { range } from "d3-array";
import { useLayoutEffect, useState } from "preact/hooks";
import uPlot from "uplot";
import { themeValue, useDark } from "../host/host";
import { formatNumber } from "../lib/format";
import { useSize, useStable } from "../lib/hooks";
import { sharedEndings } from "../lib/names";
import { Badge } from "../ui/Badge";
import { Name } from "../ui/Name";
import { type AxisTransform, axisTransformFor } from "./scales";
import "uplot/dist/uPlot.min.css";
import "./charts.css";

export interface Line {
  label: string;
  /** The name of a theme colour. */
  colour: string;
  /** Ascending. */
  x: number[];
  y: (number | null)[];
  /** The values of `x` at which there is NaN or Inf. */
  alarms?: number[];
  /** What the line leaves out, for its legend. */
  fault?: { text: string; title?: string } | null;
}

interface Props {
  label: string;
  xLabel: string;
  lines: Line[];
  logarithmic?: boolean;
  wholeX?: boolean;
  onPick?(x: number): void;
}

/** Lines differ by dash as well as by colour. */
const DASHES = [[], [7, 3], [2, 3], [9, 3, 2, 3]];
const dashOf = (position: number) => DASHES[position % DASHES.length] as number[];
const WHOLE_STEPS = range(15).flatMap((power) => [1, 2, 5].map((digit) => digit * 10 ** power));

function axis({ back }: AxisTransform, extra: uPlot.Axis): uPlot.Axis {
  return {
    stroke: themeValue("muted"),
    font: `11px ${themeValue("font")}`,
    grid: { stroke: themeValue("faint-line"), width: 1 },
    ticks: { show: false },
    gap: 3,
    values: (_, splits) => splits.map((split) => formatNumber(back(split), 6)),
    ...extra,
  };
}

/** A cross in the line's colour along the top edge, on a red band. */
function drawAlarms(chart: uPlot, lines: Line[], across: AxisTransform) {
  const { ctx, bbox } = chart;
  const size = 4 * devicePixelRatio;
  ctx.save();
  ctx.setLineDash([]);
  ctx.lineWidth = size / 2;
  lines
    .filter(({ alarms }) => alarms?.length)
    .forEach(({ alarms = [], colour }, position) => {
      const y = bbox.top + size * (1 + 3 * position);
      for (const x of alarms.map((at) => chart.valToPos(across.to(at), "x", true))) {
        ctx.fillStyle = themeValue("error-fill");
        ctx.fillRect(x - 1.5 * size, y - 1.5 * size, 3 * size, 3 * size);
        ctx.strokeStyle = themeValue(colour);
        const d = `M${x - size} ${y - size}l${2 * size} ${2 * size}m0 ${-2 * size}l${-2 * size} ${2 * size}`;
        ctx.stroke(new Path2D(d));
      }
    });
  ctx.restore();
}

export function LineChart({ label, xLabel, logarithmic, wholeX, onPick, ...props }: Props) {
  const [container, { width, height }] = useSize();
  const lines = useStable(props.lines);
  const dark = useDark();
  const [pointed, setPointed] = useState<(number | null)[] | null>(null);

  useLayoutEffect(() => {
    if (!container.current || width === 0 || lines.every(({ x }) => x.length === 0)) return;
    const series = lines.map(({ colour, x }, position) => ({
      stroke: themeValue(colour),
      width: 1.75,
      dash: dashOf(position).map((length) => length * devicePixelRatio),
      points: { show: x.length <= 30, size: 5, fill: themeValue(colour) },
    }));
    const across = axisTransformFor(lines.flatMap(({ x }) => x));
    const up = axisTransformFor(
      lines.flatMap(({ y }) => y),
      logarithmic,
    );
    const warped = lines.map(
      ({ x, y }): uPlot.AlignedData => [
        x.map(across.to),
        y.map((value) => (value === null ? null : up.to(value))),
      ],
    );
    const point = ({ cursor: { idx }, data }: uPlot) =>
      setPointed(
        idx == null
          ? null
          : [...data].map((values, position) => {
              const value = values[idx];
              return value == null ? null : (position === 0 ? across : up).back(value);
            }),
      );
    const options: uPlot.Options = {
      width,
      height,
      padding: [8, 20, 0, 0],
      legend: { show: false },
      cursor: { y: false, drag: { x: false, y: false } },
      scales: { x: { time: false } },
      axes: [
        axis(across, { size: 20, space: 64, ...(wholeX && { incrs: WHOLE_STEPS }) }),
        axis(up, { size: 60, space: 24, ...(logarithmic && { incrs: WHOLE_STEPS }) }),
      ],
      series: [{}, ...series],
      hooks: { setCursor: [point], draw: [(chart) => drawAlarms(chart, lines, across)] },
    };
    const chart = new uPlot(options, uPlot.join(warped), container.current);
    return () => chart.destroy();
  }, [container, lines, width, height, dark, logarithmic, wholeX]);

  const [x, ...ys] = pointed ?? [];
  const endings = sharedEndings(lines.map((line) => line.label));
  return (
    <div class="line-chart">
      <div
        class={onPick ? "plot pickable" : "plot"}
        role="img"
        aria-label={label}
        ref={container}
        onPointerUp={() => x != null && onPick?.(x)}
      />
      <div class="legend">
        {lines.map((line, position) => (
          <span key={position} class="legend-entry">
            <svg width="22" height="8" aria-hidden="true">
              <path
                d="M0 4h22"
                stroke={`var(--${line.colour})`}
                stroke-width="2"
                stroke-dasharray={dashOf(position).join(" ")}
              />
            </svg>
            <Name text={line.label} sharedEnd={endings.get(line.label)} />
            {line.fault && (
              <Badge tone="error" title={line.fault.title}>
                {line.fault.text}
              </Badge>
            )}
            {ys[position] != null && <b>{formatNumber(ys[position])}</b>}
          </span>
        ))}
        <span class="push">
          {xLabel} {x == null ? "→" : <b>{wholeX ? Math.round(x) : formatNumber(x)}</b>}
        </span>
      </div>
    </div>
  );
}
