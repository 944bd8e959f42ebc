import { extent, sum } from "d3-array";
import type { PathPoint, Paths, SweepRow } from "../api/types";
import { runColour } from "../catalog/colours";
import { placeLabels, type Spot } from "../charts/labels";
import { PointLabels } from "../charts/PointLabels";
import { formatInteger, formatPercent } from "../lib/format";
import { type Size, useSize } from "../lib/hooks";
import { navigate } from "../state/location";
import { inspect } from "../state/moves";

const MARGIN_PX = 30;
/** The sides have room for a name too. */
const NAME_PX = 70;
const LISTED_GAPS = 4;

/** Both axes have one scale, so that distances on the map can be compared. */
function fitTo(points: PathPoint[], { width, height }: Size) {
  const [left = 0, right = 0] = extent(points, ({ x }) => x);
  const [bottom = 0, top = 0] = extent(points, ({ y }) => y);
  const room = (pixels: number, span: number) => Math.max(pixels - 2 * MARGIN_PX, 1) / span;
  const fit = Math.min(room(width - 2 * NAME_PX, right - left), room(height, top - bottom));
  const scale = Number.isFinite(fit) ? fit : 0;
  return ({ x, y }: PathPoint): Spot => [
    width / 2 + (x - (left + right) / 2) * scale,
    height / 2 - (y - (bottom + top) / 2) * scale,
  ];
}

/** Each run's saves on the first two principal components. The save in the table is the big dot. */
export function PathMap({ paths, rows }: { paths: Paths; rows: SweepRow[] }) {
  const [frame, size] = useSize();
  const points = paths.runs.flatMap((path) => path.points);
  const locate = fitTo(points, size);
  const ends = paths.runs.flatMap(({ run, points, leaves }, row) =>
    points
      .slice(-1)
      .map((end) => ({ row, at: locate(end), text: leaves ? `${run} (then off the map)` : run })),
  );
  const labels = placeLabels(ends, points.map(locate), size);
  const gaps = paths.runs.filter(({ gap }) => gap !== null);
  const isChosen = (run: string, { checkpoint }: PathPoint) =>
    rows.some((row) => row.run === run && row.checkpoint === checkpoint);
  const taken =
    paths.read < paths.saves
      ? `${formatInteger(paths.read)} of ${formatInteger(paths.saves)} saves`
      : "save by save";

  return (
    <figure class="paths">
      <figcaption>
        <b>Paths through weight space</b> {taken}; two axes hold{" "}
        {formatPercent(Number(sum(paths.explained).toFixed(3)))} of the variance
      </figcaption>
      <div class="plot" ref={frame}>
        <svg role="img" aria-label="The runs' paths through weight space">
          {paths.runs.map(({ run, points }) => (
            <g key={run} style={{ color: `var(--${runColour(run)})` }}>
              <polyline points={points.map(locate).join(" ")} />
              {points.map((point) => (
                <circle
                  key={point.checkpoint}
                  cx={locate(point)[0]}
                  cy={locate(point)[1]}
                  r={isChosen(run, point) ? 5 : 2.5}
                  onPointerUp={() => navigate(inspect({ run, checkpoint: point.checkpoint }, null))}
                >
                  <title>{`${run} · ${point.checkpoint}`}</title>
                </circle>
              ))}
            </g>
          ))}
          <PointLabels labels={labels} />
        </svg>
      </div>
      {gaps.length > 0 && (
        <ul class="muted" aria-label="Off the map">
          {gaps.slice(0, LISTED_GAPS).map(({ run, gap }) => (
            <li key={run}>
              {run} is off the map {gap}.
            </li>
          ))}
          {gaps.length > LISTED_GAPS && (
            <li>
              So are saves of{" "}
              {gaps
                .slice(LISTED_GAPS)
                .map(({ run }) => run)
                .join(", ")}
              .
            </li>
          )}
        </ul>
      )}
    </figure>
  );
}
