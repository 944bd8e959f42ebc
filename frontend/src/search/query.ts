type Query = { words: string[] } | { pattern: RegExp } | { error: string };

/** Text between slashes is a regular expression; anything else is words that must all occur. */
export function parseQuery(text: string): Query {
  const source = text.trim().match(/^\/(.+)\/$/)?.[1];
  if (source === undefined) {
    const words = text.toLowerCase().split(/\s+/);
    // TensorFlow prints a variable as "name:0".
    return { words: words.map((word) => word.replace(/:0$/, "")).filter(Boolean) };
  }
  try {
    return { pattern: new RegExp(source, "i") };
  } catch (error) {
    return { error: (error as SyntaxError).message };
  }
}

export function hasWords(name: string, words: string[]): boolean {
  const lowered = name.toLowerCase();
  return words.every((word) => lowered.includes(word));
}

/**
 * The items for a query of words. Other names, such as a variable's key, count if they are typed
 * in full or if no name matches. Otherwise a word that all keys share would match everything.
 */
export function findWords<T extends { name: string }>(
  items: T[],
  words: string[],
  aliasesOf: (item: T) => string[],
): T[] {
  // The subtitle reads "key NAME", and may be copied with its label.
  const bare = words.length > 1 && words[0] === "key" ? words.slice(1) : words;
  const typed = bare.join(" ");
  const isTyped = (alias: string) => alias.toLowerCase().replace(/:0$/, "") === typed;
  const found = items.filter((item) => hasWords(item.name, words) || aliasesOf(item).some(isTyped));
  if (found.length > 0) return found;
  return items.filter((item) => aliasesOf(item).some((alias) => hasWords(alias, bare)));
}
