import { useEffect, useMemo, useState } from "preact/hooks";
import { useStable } from "../lib/hooks";
import { findWords, parseQuery } from "./query";
import type { SearchRequest } from "./worker";

const PATTERN_TIME_LIMIT_MS = 3000;

export interface Search<T> {
  found: T[];
  error: string | null;
}

const NO_ALIASES = () => [];

/** The items whose names match `text`. `aliasesOf` gives an item's other names. */
export function useSearch<T extends { name: string }>(
  items: T[],
  text: string,
  aliasesOf: (item: T) => string[] = NO_ALIASES,
): Search<T> {
  const query = useMemo(() => parseQuery(text), [text]);
  const pattern = "pattern" in query ? query.pattern : null;
  // Partial results bring new items with the same names, which need no new search.
  const names = useStable(
    useMemo(() => (pattern ? items.map(({ name }) => name) : []), [items, pattern]),
  );
  const [matched, setMatched] = useState<Set<string> | "too slow" | null>(null);

  useEffect(() => {
    if (!pattern) return setMatched(null);
    const worker = new Worker(new URL("search-worker.js", import.meta.url), { type: "module" });
    const finish = (outcome?: Set<string> | "too slow") => {
      clearTimeout(timer);
      worker.terminate();
      if (outcome) setMatched(outcome);
    };
    const timer = setTimeout(() => finish("too slow"), PATTERN_TIME_LIMIT_MS);
    worker.onmessage = ({ data }: MessageEvent<string[]>) => finish(new Set(data));
    worker.postMessage({ pattern, names } satisfies SearchRequest);
    return () => finish();
  }, [pattern, names]);

  return useMemo(() => {
    if ("error" in query) return { found: items, error: query.error };
    if ("words" in query) {
      if (query.words.length === 0) return { found: items, error: null };
      return { found: findWords(items, query.words, aliasesOf), error: null };
    }
    if (matched === "too slow") {
      return { found: items, error: "This regular expression takes too long, so it was stopped." };
    }
    return { found: items.filter(({ name }) => matched?.has(name) ?? true), error: null };
  }, [items, query, matched]);
}
