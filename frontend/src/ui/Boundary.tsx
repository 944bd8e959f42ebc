import type { ComponentChildren } from "preact";
import { useEffect, useErrorBoundary } from "preact/hooks";
import { useSettings } from "../state/location";
import { Failure } from "./Notice";

/** Keeps a fault in one part of the tab from blanking the rest. */
export function Boundary({ children }: { children: ComponentChildren }) {
  const [error, retry] = useErrorBoundary((caught) => console.error(caught));
  // Going elsewhere is a fresh start.
  const place = useSettings("run", "checkpoint", "compare", "variable", "mode");
  useEffect(retry, [place]);
  return error ? <Failure error={error} retry={retry} /> : children;
}
