import { expect, test } from "vitest";
import type { HistoryColumn, Num, TracePoint } from "../api/types";
import { shareOf } from "../charts/scales";
import { cellOf, groupAdjacent } from "./cells";
import { scaleFor } from "./scale";
import { positionOfStep } from "./stepAxis";
import { traceLine } from "./traces";

const columnOf = (
  values: (Num | null)[] | null,
  marks: HistoryColumn["marks"] = {},
): HistoryColumn => ({ checkpoint: "c", step: 1, against: null, values, marks });

test("a cell tells no change from no value, and a mark comes before both", () => {
  const column = columnOf([0, null, 0.25, 0.1, "Infinity"], { 3: "nan" });
  const texts = [0, 1, 2, 3, 4].map((position) => cellOf(column, position, "previous").text);
  expect(texts).toEqual(["unchanged", "", "25 %", "NaN", "∞"]);
  expect(cellOf(columnOf(null), 0, "norm").kind).toBe("pending");
});

test("neighbours of one kind make one stretch", () => {
  const cells = [0, 0, 0.5, 0].map((value) => cellOf(columnOf([value]), 0, "previous"));
  expect(groupAdjacent(cells)).toEqual([
    { kind: "zero", first: 0, count: 2 },
    { kind: "value", first: 2, count: 1 },
    { kind: "zero", first: 3, count: 1 },
  ]);
});

test("an exploding run does not flatten the colours of the steps before", () => {
  const columns = [columnOf([0, 0.001, 0.001, 0.1, 1e30, 1e30, "Infinity"])];
  const scale = scaleFor({ columns }, "previous");
  expect(scale && [0.001, 0.1, 1e30].map((value) => shareOf(scale, value))).toEqual([
    0,
    expect.closeTo(0.5),
    1,
  ]);
  expect(scaleFor({ columns: [columnOf([0, null])] }, "norm")).toBeNull();
});

test("steps run evenly between the middles of unevenly saved columns", () => {
  const places = [100, 150, 200, 600, 1000, 1800].map(
    (step) => positionOfStep([100, 200, 1000, 1800], step) * 4,
  );
  expect(places).toEqual([0.5, 1, 1.5, 2, 2.5, 3.5]);
  expect(positionOfStep([100], 100)).toBe(0.5);
});

test("steps and the numbers of saves never share an axis", () => {
  const points = [null, 500].map((step) => ({ step, summary: { min: 0, l2: 2 } }) as TracePoint);
  expect(traceLine(points, "l2", true)).toEqual({ x: [500], y: [2], alarms: [] });
  expect(traceLine(points, "l2", false)).toEqual({ x: [1, 2], y: [2, 2], alarms: [] });
});

test("a faulty point is marked and not plotted", () => {
  const points = [false, true, true, false].map(
    (is_faulty, step) => ({ step, is_faulty, summary: { min: 0, l2: 2 } }) as TracePoint,
  );
  expect(traceLine(points, "l2", true)).toEqual({
    x: [0, 1, 2, 3],
    y: [2, null, null, 2],
    alarms: [1, 2],
  });
});
