import type { ComponentChildren } from "preact";
import type { ListedVariable } from "../api/types";
import { formatIndex } from "../lib/format";
import { Name } from "../ui/Name";

interface Props {
  variable: ListedVariable;
  /** A second line; the row is kept even if empty, so that the viewer does not jump. */
  subtitle: string;
  children?: ComponentChildren;
}

export function VariableTitle({ variable: { name, dtype, shape }, subtitle, children }: Props) {
  return (
    <div>
      <div class="variable-title">
        <h2>
          <Name text={name} />
        </h2>
        <span class="muted">
          {dtype} {formatIndex(shape)}
        </span>
        {children}
      </div>
      <p class="subtitle clip" title={subtitle}>
        {subtitle}
      </p>
    </div>
  );
}
