import { expect, test } from "vitest";
import { routeUrl } from "./client";
import { decodePicture } from "./picture";

test("parameters travel as the server expects them", () => {
  const params = {
    run: "a b&c",
    rows: [2, 0],
    columns: [],
    role: ["weight", "other"],
    infer: false,
    select: undefined,
  };
  expect(routeUrl("cells", params)).toBe(
    "cells?run=a+b%26c&rows=2&rows=0&role=weight&role=other&infer=0",
  );
});

test("a picture is its header and three arrays", async () => {
  const result = { height: 1, width: 2, scale: 1, sampled: false };
  const header = JSON.stringify({ done: true, progress: 1, result }).padEnd(128);
  const parts = [
    Uint32Array.of(128),
    header,
    Float32Array.of(-1, Number.NaN, 2, Number.NaN),
    Uint8Array.of(0, 5),
  ];
  expect(decodePicture(await new Blob(parts).arrayBuffer()).result).toEqual({
    ...result,
    low: Float32Array.of(-1, Number.NaN),
    high: Float32Array.of(2, Number.NaN),
    flags: Uint8Array.of(0, 5),
  });
});
