/** Runs a user's regular expression where it can be stopped. */
export interface SearchRequest {
  pattern: RegExp;
  names: readonly string[];
}

self.onmessage = ({ data: { pattern, names } }: MessageEvent<SearchRequest>) => {
  self.postMessage(names.filter((name) => pattern.test(name)));
};
