/** Puts together an answer that the server has cut into parts; see server/parts.py. */

const KEPT_CHARACTERS = 100e6;
/** A browser has about six connections to a server, and the viewer needs some. */
const AT_ONCE = 4;

type Fetch = (digest: string) => Promise<string>;

/** By digest, with the most recently used last. */
const kept = new Map<string, { value: unknown; characters: number }>();
let keptCharacters = 0;

async function part(digest: string, fetchPart: Fetch): Promise<unknown> {
  let found = kept.get(digest);
  if (!found) {
    const text = await fetchPart(digest);
    found = { value: await assemble(text, fetchPart), characters: text.length };
  }
  if (!kept.delete(digest)) keptCharacters += found.characters;
  kept.set(digest, found);
  for (const [oldest, { characters }] of kept) {
    if (keptCharacters <= KEPT_CHARACTERS) break;
    kept.delete(oldest);
    keptCharacters -= characters;
  }
  return found.value;
}

async function joined(digests: string[], fetchPart: Fetch): Promise<unknown> {
  const parts: unknown[] = [];
  const waiting = digests.entries();
  const work = async () => {
    for (const [position, digest] of waiting) parts[position] = await part(digest, fetchPart);
  };
  await Promise.all(Array.from({ length: AT_ONCE }, work));
  return Array.isArray(parts[0]) ? parts.flat() : Object.assign(Object.create(null), ...parts);
}

async function fill(value: unknown, fetchPart: Fetch): Promise<unknown> {
  if (typeof value !== "object" || value === null) return value;
  const node = value as Record<string, unknown>;
  const { $parts } = node;
  if (Array.isArray($parts) && typeof $parts[0] === "string") return joined($parts, fetchPart);
  for (const [key, inner] of Object.entries(node)) {
    if (typeof inner === "object") node[key] = await fill(inner, fetchPart);
  }
  return node;
}

/** Parses `text`, and fetches only those of its parts that were not fetched before. */
export async function assemble(text: string, fetchPart: Fetch): Promise<unknown> {
  const value = JSON.parse(text);
  return text.includes('{"$parts":') ? fill(value, fetchPart) : value;
}
