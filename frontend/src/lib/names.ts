import { groups, min } from "d3-array";

/** Names that agree in this many last characters may look alike once their start is cut off. */
const LONG_ENDING = 12;

/** For names with a long ending in common: the ending's length in characters, from a word's end. */
function commonEndings(names: string[]): Map<string, number> {
  const lengths = new Map<string, number>();
  for (const [, alike] of groups(new Set(names), (name) => name.slice(-LONG_ENDING))) {
    if (alike.length < 2) continue;
    const [first = [], ...others] = alike.map((name) => [...name].reverse());
    const common = min(others, (other) => {
      const differsAt = first.findIndex((character, at) => character !== other[at]);
      return differsAt < 0 ? first.length : differsAt;
    });
    const ending = first.slice(0, common);
    const length = ending.findLastIndex((character) => /[-_/, ]/.test(character)) + 1;
    const shared = length > LONG_ENDING / 2 ? length : ending.length;
    for (const name of alike) lengths.set(name, shared);
  }
  return lengths;
}

const LONG_SUFFIX = /\.(safetensors|msgpack)(\.index\.json)?$/;

/** How many of each name's last characters say little: what others have too, and a long suffix. */
export function sharedEndings(names: string[]): Map<string, number> {
  const stemOf = (name: string) => name.replace(LONG_SUFFIX, "");
  const common = commonEndings(names.map(stemOf));
  const lengthOf = (name: string) =>
    (common.get(stemOf(name)) ?? 0) + name.length - stemOf(name).length;
  return new Map(names.filter(lengthOf).map((name) => [name, lengthOf(name)]));
}
