import { useEffect, useMemo, useState } from "preact/hooks";
import { useStable } from "../lib/hooks";
import { hasWords, parseQuery } from "./query";
import type { SearchRequest } from "./worker";

const PATTERN_TIME_LIMIT_MS = 3000;

export interface Search<T> {
  found: T[];
  error: string | null;
}

/** The items whose names match `text`. */
export function useSearch<T extends { name: string }>(items: T[], text: string): Search<T> {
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
    const where = (test: (name: string) => boolean) => ({
      found: items.filter(({ name }) => test(name)),
      error: null,
    });
    if ("error" in query) return { found: items, error: query.error };
    if ("words" in query) {
      if (query.words.length === 0) return { found: items, error: null };
      return where((name) => hasWords(name, query.words));
    }
    if (matched === "too slow") {
      return { found: items, error: "This regular expression takes too long, so it was stopped." };
    }
    return where((name) => matched?.has(name) ?? true);
  }, [items, query, matched]);
}
