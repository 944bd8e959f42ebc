import { useRef } from "preact/hooks";
import { useAnswers } from "../../api/queries";
import { useRuns } from "../../catalog/context";
import { versionsFor } from "../../catalog/runs";
import { useStable, useThrottled } from "../../lib/hooks";
import { blockOf, type Scene } from "../scene";
import type { Side } from "../sides";
import { type Layer, type Tile, tileKey } from "./layers";

const REQUEST_EVERY_MS = 90;
const KEPT_LAYERS = 24;

const coarseness = ({ pool }: Tile) => pool.height * pool.width;

/**
 * The pictures to draw for one side, coarsest first. Earlier pictures fill in for `tiles` that are
 * still loading. When the tensor changes, the old pictures stay until a new one arrives.
 */
export function useLayers(scene: Scene, side: Side, tiles: Tile[]) {
  const isShown = scene.sides.includes(side);
  const { view, plane } = scene;
  const geometry = JSON.stringify([plane.rows, plane.columns, plane.height, plane.width]);
  const source = JSON.stringify([view, geometry, versionsFor(useRuns(), view)]);
  const wanted = (isShown ? tiles : []).map((tile) => ({
    source,
    tile,
    request: {
      ...blockOf(scene, side, tile),
      pool_rows: tile.pool.height,
      pool_columns: tile.pool.width,
    },
  }));
  const asked = useThrottled(wanted, REQUEST_EVERY_MS).filter((one) => one.source === source);
  const answers = useAnswers(
    "picture",
    asked.map(({ request }) => request),
  );

  const kept = useRef({ source, geometry, layers: new Map<string, Layer>() });
  const isNewSource = kept.current.source !== source;
  if (
    kept.current.geometry !== geometry ||
    (isNewSource && answers.some((a) => a.result || a.error))
  ) {
    kept.current = { source, geometry, layers: new Map() };
  }
  const { layers } = kept.current;
  asked.forEach(({ tile }, position) => {
    const picture = answers[position]?.result;
    if (!picture) return;
    layers.delete(tileKey(tile));
    layers.set(tileKey(tile), { ...tile, picture });
  });
  // The coarsest layers are evicted last, because the overview can fill any gap.
  const oldest = [...layers.values()].slice(0, -KEPT_LAYERS);
  const coarsest = Math.max(...[...layers.values()].map(coarseness));
  for (const layer of oldest) {
    if (coarseness(layer) < coarsest || oldest.length > KEPT_LAYERS) layers.delete(tileKey(layer));
  }

  const exact = wanted.flatMap(({ tile }) => layers.get(tileKey(tile)) ?? []);
  const isWhole = exact.length === wanted.length;
  const drawn = isWhole
    ? exact
    : [...layers.values()].sort((a, b) => coarseness(b) - coarseness(a));
  return {
    layers: useStable(drawn),
    answers,
    isStale: isShown && kept.current.source !== source && drawn.length > 0,
    isCurrent: !isShown || (isWhole && kept.current.source === source),
  };
}
