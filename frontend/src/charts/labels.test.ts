import { cross, range } from "d3-array";
import { expect, test } from "vitest";
import { placeLabels, type Spot } from "./labels";

const FRAME = { width: 200, height: 100 };

test("labels in a crowd stay in the frame, and off each other and each other's points", () => {
  const dots = range(300).map((n): Spot => [(n * 37) % 200, (n * 13) % 100]);
  const labels = placeLabels(
    dots.map((at, n) => ({ row: 10_000 + n, at })),
    dots,
    FRAME,
  );
  expect(labels.length).toBeGreaterThan(5);
  for (const [a, b] of cross(labels, labels)) {
    const [right, bottom] = [a.left + a.width, a.top + a.height];
    expect(a.left >= 0 && a.top >= 0 && right <= 200 && bottom <= 100).toBe(true);
    const [x, y] = b.at;
    expect(x > a.left && x < right && y > a.top && y < bottom).toBe(false);
    const overlap =
      a.left < b.left + b.width && b.left < right && a.top < b.top + b.height && b.top < bottom;
    expect(overlap).toBe(a === b);
  }
});

test("a label takes the side that hides least", () => {
  const [label] = placeLabels([{ row: 123, at: [100, 50] }], [[112, 50]], FRAME);
  expect(label?.left).toBeLessThan(100);
});
