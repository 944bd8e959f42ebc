import type { ComponentChildren } from "preact";
import { useEffect, useErrorBoundary } from "preact/hooks";
import { useSettings } from "../state/location";
import { Failure } from "./Notice";

/** An error boundary: an exception in one part of the tab does not blank the rest. */
export function Boundary({ children }: { children: ComponentChildren }) {
  const [error, retry] = useErrorBoundary((caught) => console.error(caught));
  // Navigating clears the error.
  const place = useSettings("run", "checkpoint", "compare", "variable", "mode");
  useEffect(retry, [place]);
  return error ? <Failure error={error} retry={retry} /> : children;
}
