import { useEffect } from "preact/hooks";
import { queryClient } from "../api/queries";
import type { Slow } from "../api/routes";
import { useForceUpdate } from "../lib/hooks";
import { ScanBar } from "../scans/ScanBar";

const ROUTES: unknown[] = ["summary", "picture", "difference", "rows"];

/** One bar for the scans of the variable on show, which several components start. */
export function TensorScans() {
  const cache = queryClient.getQueryCache();
  const redraw = useForceUpdate();
  useEffect(() => cache.subscribe(() => redraw()), [cache]);
  const answers = cache
    .findAll({ type: "active", predicate: ({ queryKey }) => ROUTES.includes(queryKey[0]) })
    .flatMap(({ queryKey, state: { data, error } }) =>
      data && !error ? { ...(data as Slow<unknown>), key: queryKey, error } : [],
    );
  return (
    <div class="tensor-scans">
      <ScanBar subject="This variable" of={answers} startsOver />
    </div>
  );
}
