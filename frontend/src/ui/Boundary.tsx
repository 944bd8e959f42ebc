import type { ComponentChildren } from "preact";
import { useErrorBoundary } from "preact/hooks";
import { Failure } from "./Notice";

/** Keeps a fault in one part of the tab from blanking the rest. */
export function Boundary({ children }: { children: ComponentChildren }) {
  const [error, retry] = useErrorBoundary((caught) => console.error(caught));
  return error ? <Failure error={error} retry={retry} /> : children;
}
