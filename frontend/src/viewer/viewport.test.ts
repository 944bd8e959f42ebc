import { expect, test } from "vitest";
import { tilesFor } from "./picture/layers";
import {
  cellAfterKey,
  closeUp,
  pan,
  poolOf,
  readRegion,
  reveal,
  spanOf,
  whole,
  zoom,
} from "./viewport";

const ROOM = { width: 600, height: 400 };
const TALL = { height: 10_000_000, width: 8 };
const SQUARE = { height: 4000, width: 6000 };

test("zooming keeps the cell under the pointer in place", () => {
  const zoomed = zoom(whole(SQUARE), 4, { row: 1000, column: 3000 }, ROOM, SQUARE);
  expect(zoomed).toEqual({ top: 750, left: 2250, bottom: 1750, right: 3750 });
});

test("a tall matrix keeps all its columns until its cells are square", () => {
  expect(spanOf(zoom(whole(TALL), 1000, { row: 0, column: 0 }, ROOM, TALL))).toEqual({
    height: expect.closeTo(10_000),
    width: 8,
  });
});

test("zooming stops at large cells and at the whole plane", () => {
  const closest = zoom(whole(SQUARE), 1e9, { row: 5, column: 5 }, ROOM, SQUARE);
  expect(spanOf(closest).width).toBeCloseTo(600 / 96);
  expect(zoom(closest, 1e-9, { row: 5, column: 5 }, ROOM, SQUARE)).toEqual(whole(SQUARE));
});

test("panning, revealing and stale links stay on the plane", () => {
  const region = { top: 10, left: 0, bottom: 30, right: 8 };
  expect(pan(region, { row: 1e12, column: -3 }, TALL)).toEqual({ ...whole(TALL), top: 9_999_980 });
  expect(reveal(region, { row: 20, column: 2 }, TALL)).toEqual(region);
  expect(reveal(region, { row: 40, column: 2 }, TALL)).toEqual({ ...region, top: 21, bottom: 41 });
  expect(readRegion([50, 50, 20, 900], { height: 5, width: 8 })).toEqual({
    top: 4,
    left: 0,
    bottom: 5,
    right: 8,
  });
});

test("a close-up shows single cells around its target", () => {
  const region = closeUp({ row: 512, column: 7 }, ROOM, TALL);
  expect((region.top + region.bottom) / 2).toBeCloseTo(512.5);
  expect(poolOf(region, ROOM)).toEqual({ height: 1, width: 1 });
});

test("an overview is pooled by powers of two, and a small pan asks for the same tiles", () => {
  const pool = poolOf(whole(TALL), ROOM);
  expect(pool).toEqual({ height: 65_536, width: 1 });
  expect(tilesFor(whole(TALL), pool, TALL)).toEqual([{ ...whole(TALL), pool }]);
  const region = { top: 1100, left: 1100, bottom: 1500, right: 1700 };
  const tiles = (shown: typeof region) => tilesFor(shown, poolOf(shown, ROOM), SQUARE);
  expect(tiles(pan(region, { row: 20, column: -20 }, SQUARE))).toEqual(tiles(region));
});

test("keys move the marked cell", () => {
  const region = { top: 100, left: 0, bottom: 120, right: 8 };
  const after = (key: string) => cellAfterKey(key, { row: 105, column: 7 }, region, TALL);
  expect(cellAfterKey("ArrowDown", null, region, TALL)).toEqual({ row: 100, column: 0 });
  expect(after("ArrowRight")).toEqual({ row: 105, column: 7 });
  expect(after("PageUp")).toEqual({ row: 85, column: 7 });
  expect(after("End")).toEqual({ row: 9_999_999, column: 7 });
  expect(after("x")).toBeNull();
});
