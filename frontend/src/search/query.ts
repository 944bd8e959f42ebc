export type Query = { words: string[] } | { pattern: RegExp } | { error: string };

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
