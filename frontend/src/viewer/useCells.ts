import { useAnswers } from "../api/queries";
import { blockStarts } from "../lib/numbers";
import type { Cell } from "./plane";
import { blockOf, type Scene } from "./scene";
import type { Side } from "./sides";
import type { Region } from "./viewport";

const BLOCK = { height: 64, width: 16 };

/** Exact values around `region`, fetched in aligned blocks so that scrolling reuses them. */
export function useCells(scene: Scene, region: Region | null) {
  const tops = region ? blockStarts(region.top, region.bottom, BLOCK.height) : [];
  const lefts = region ? blockStarts(region.left, region.right, BLOCK.width) : [];
  const blocks = scene.sides
    .flatMap((side) => tops.flatMap((top) => lefts.map((left) => ({ side, top, left }))))
    .filter(({ top, left }) => top < scene.plane.height && left < scene.plane.width);
  const answers = useAnswers(
    "cells",
    blocks.map(({ side, top, left }) =>
      blockOf(scene, side, { top, left, bottom: top + BLOCK.height, right: left + BLOCK.width }),
    ),
  );
  const valueAt = (side: Side, { row, column }: Cell) => {
    const [down, across] = [row % BLOCK.height, column % BLOCK.width];
    const block = blocks.findIndex(
      (one) => one.side === side && one.top === row - down && one.left === column - across,
    );
    return answers[block]?.result?.values[down]?.[across];
  };
  return { answers, valueAt };
}
