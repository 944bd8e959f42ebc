/**
 * The tab's state, as it is kept in the URL. People save these links: add keys and values, but
 * never rename one or change what it means. docs/tab.md lists them. A table's sorting and folding
 * are not part of a link.
 */
import {
  amount,
  amounts,
  type Codec,
  flag,
  index,
  indices,
  name,
  oneOf,
  text,
  textPair,
  textPairs,
  textTriples,
} from "./codecs";

const CODECS = {
  view: oneOf("inspect", "compare", "history"),
  run_filter: text,
  run: name,
  checkpoint: name,

  derive: oneOf("auto", "on", "off"),
  base: textPair,
  scopes: textPair,

  variable: name,
  role: oneOf("weight", "optimizer", "other", "all"),
  search: text,

  within: text,
  first_step: text,
  last_step: text,
  every: text,

  // The server knows the whole model's figures, and gives the first for any other name.
  figure: name,
  kind: oneOf("matrices", "vectors"),
  layer: name,

  // The viewer knows its modes, and shows the first for a name that it does not know.
  mode: { ...text, initial: "picture" },
  select: text,
  view_as: text,
  down: indices,
  across: indices,
  at: indices,
  window: amounts((values) => values.length === 4),
  cell: indices,
  scale: amount,
  delta_scale: amount,
  along: oneOf("row", "column"),

  compare: textPairs,
  column: index,
  show: oneOf("auto", "models", "variables"),
  named_in: oneOf("a", "b"),
  side: oneOf("all", "a", "b", "delta"),
  status: oneOf("all", "changed", "close", "identical", "shape", "unpaired", "unreadable"),
  infer: flag(true),
  overlap: flag(false),
  rtol: amount,
  atol: amount,
  pairs: textPairs,
  renames: textPairs,
  renamed_side: oneOf("a", "b"),

  series: name,
  metric: oneOf("previous", "first", "norm", "zeros", "run", "base"),
  since: textPair,
  by: oneOf("variable", "scope", "component"),
  against: textPair,
  scalar: textPair,
  placement: textTriples,
  statistic: oneOf("l2", "mean", "std", "min", "max", "zeros"),
};

export type Settings = { [Key in keyof typeof CODECS]: (typeof CODECS)[Key]["initial"] };
export type Change = Partial<Settings>;

const PREFIX = "p.checkpoints.";
const KEYS = Object.keys(CODECS) as (keyof Settings)[];
const codecOf = (key: keyof Settings) => CODECS[key] as Codec<unknown>;

/** A change that puts `keys` back to their initial values. */
export const reset = (...keys: (keyof Settings)[]): Change =>
  Object.fromEntries(keys.map((key) => [key, CODECS[key].initial]));

export function readHash(hash: string): Settings {
  // TensorBoard writes with encodeURIComponent, for which "+" is not a space.
  const stored = new URLSearchParams(hash.replace(/^#/, "").replaceAll("+", "%2B"));
  const entries = KEYS.map((key) => {
    const value = stored.get(PREFIX + key);
    const codec = codecOf(key);
    return [key, (value === null ? undefined : codec.read(value)) ?? codec.initial];
  });
  return Object.fromEntries(entries) as Settings;
}

/** encodeURIComponent throws on a lone surrogate, which a file name that is not UTF-8 gives. */
const encode = (value: string) => encodeURIComponent(value.replace(/\p{Surrogate}/gu, "\ufffd"));

/** Keeps the parts of `hash` that belong to TensorBoard and its other tabs. */
export function writeHash(hash: string, settings: Settings): string {
  const [tab, ...others] = hash
    .replace(/^#/, "")
    .split("&")
    .filter((part) => !part.startsWith(PREFIX));
  const ours = KEYS.flatMap((key) => {
    const codec = codecOf(key);
    const value = settings[key];
    const isInitial = JSON.stringify(value) === JSON.stringify(codec.initial);
    return isInitial ? [] : `${PREFIX}${key}=${encode(codec.write(value))}`;
  });
  return `#${[tab || "checkpoints", ...others, ...ours].join("&")}`;
}
