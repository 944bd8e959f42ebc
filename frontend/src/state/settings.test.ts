import { expect, test } from "vitest";
import { readHash, type Settings, writeHash } from "./settings";

const link = (pairs: Record<string, string>) =>
  `#checkpoints${Object.entries(pairs)
    .map(([key, value]) => `&p.checkpoints.${key}=${encodeURIComponent(value)}`)
    .join("")}`;

// Links like this one are saved in notes and tickets. Add to it; never change what is there.
const SAVED: Record<keyof Settings, [spelling: string, meaning: unknown]> = {
  view: ["compare", "compare"],
  run_filter: ["/lr=0.1/", "/lr=0.1/"],
  run: ["实验 a+b&c", "实验 a+b&c"],
  checkpoint: ["ckpt-600", "ckpt-600"],
  derive: ["off", "off"],
  base: ['["a","b"]', ["a", "b"]],
  scopes: ['["","ema"]', ["", "ema"]],
  variable: ["hidden/kernel", "hidden/kernel"],
  role: ["optimizer", "optimizer"],
  search: ["50%", "50%"],
  within: ["mlp", "mlp"],
  first_step: ["100", "100"],
  last_step: ["900", "900"],
  every: ["5", "5"],
  figure: ["cosine", "cosine"],
  kind: ["vectors", "vectors"],
  layer: ["model.layers.3", "model.layers.3"],
  mode: ["values", "values"],
  select: ["500:520, :8", "500:520, :8"],
  view_as: ["12, -1, 64", "12, -1, 64"],
  down: ["2,0", [2, 0]],
  across: ["3,1", [3, 1]],
  at: ["4,0,0", [4, 0, 0]],
  window: ["10.5,0,30.5,8", [10.5, 0, 30.5, 8]],
  cell: ["512,7", [512, 7]],
  scale: ["0.25", 0.25],
  delta_scale: ["1e-7", 1e-7],
  along: ["column", "column"],
  compare: [
    '[["a","x"],["b","y"]]',
    [
      ["a", "x"],
      ["b", "y"],
    ],
  ],
  column: ["1", 1],
  show: ["models", "models"],
  named_in: ["b", "b"],
  side: ["delta", "delta"],
  status: ["unpaired", "unpaired"],
  infer: ["0", false],
  overlap: ["1", true],
  rtol: ["0.001", 0.001],
  atol: ["1e-8", 1e-8],
  pairs: ['[["x","y"]]', [["x", "y"]]],
  renames: ['[["l(\\\\d)","b\\\\1"]]', [["l(\\d)", "b\\1"]]],
  renamed_side: ["b", "b"],
  series: ["", ""],
  metric: ["run", "run"],
  since: ['["base","model.safetensors"]', ["base", "model.safetensors"]],
  by: ["scope", "scope"],
  against: ['["baseline","ckpt"]', ["baseline", "ckpt"]],
  scalar: ['["a/train","loss"]', ["a/train", "loss"]],
  placement: ['[["a","loss","50*epoch"]]', [["a", "loss", "50*epoch"]]],
  statistic: ["std", "std"],
};
const column = (which: 0 | 1) =>
  Object.fromEntries(Object.entries(SAVED).map(([key, both]) => [key, both[which]]));

test("a saved link keeps its meaning and its spelling", () => {
  const saved = link(column(0) as Record<string, string>);
  expect(readHash(saved)).toEqual(column(1));
  expect(writeHash("", readHash(saved))).toBe(saved);
});

test("the manual's link opens what it says, with or without escapes", () => {
  const cell = { run: "baseline", variable: "hidden/kernel", cell: [512, 7] };
  const saved =
    "#checkpoints&p.checkpoints.run=baseline&p.checkpoints.variable=hidden%2Fkernel&p.checkpoints.cell=512,7";
  expect(readHash(saved)).toEqual({ ...readHash(""), ...cell });
  expect(readHash(decodeURIComponent(saved))).toEqual(readHash(saved));
});

test("a link without a key relies on its default", () => {
  const set = Object.entries(readHash("")).filter(([, value]) => String(value || "") !== "");
  expect(Object.fromEntries(set)).toEqual({
    view: "inspect",
    derive: "auto",
    role: "weight",
    mode: "picture",
    named_in: "a",
    renamed_side: "a",
    side: "all",
    status: "all",
    infer: true,
    metric: "previous",
    statistic: "l2",
    kind: "matrices",
    by: "variable",
    along: "row",
    show: "auto",
  });
});

test.each([
  ["view", "inspect compare history"],
  ["role", "weight optimizer other all"],
  ["mode", "picture values rows"],
  ["named_in", "a b"],
  ["side", "all a b delta"],
  ["status", "all changed close identical shape unpaired unreadable"],
  ["metric", "previous first norm zeros run"],
  ["statistic", "l2 mean std min max zeros"],
] as const)("%s keeps its choices", (key, spelled) => {
  const choices = spelled.split(" ");
  expect(choices.map((choice) => readHash(link({ [key]: choice }))[key])).toEqual(choices);
});

test("text that makes no sense falls back to the default", () => {
  const broken = {
    view: "nope",
    window: "1,2",
    cell: "1.5",
    at: "1e30",
    column: "0.5",
    scale: "-1",
    compare: "[[1]]",
    pairs: "{",
    infer: "no",
  };
  expect(readHash(`${link(broken)}&p.checkpoints.unknown=%E0%A4%A`)).toEqual(readHash(""));
});

test("defaults are left out, and what belongs to other tabs is kept", () => {
  const hash = "#scalars&_smoothingWeight=0.9&p.checkpoints.run=old&p.other.run=x";
  expect(writeHash(hash, { ...readHash(""), view: "history" })).toBe(
    "#scalars&_smoothingWeight=0.9&p.other.run=x&p.checkpoints.view=history",
  );
});
