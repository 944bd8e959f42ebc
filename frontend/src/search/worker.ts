/** Runs a user's regular expression in a worker, which can be terminated if it is too slow. */
export interface SearchRequest {
  pattern: RegExp;
  names: readonly string[];
}

self.onmessage = ({ data: { pattern, names } }: MessageEvent<SearchRequest>) => {
  self.postMessage(names.filter((name) => pattern.test(name)));
};
