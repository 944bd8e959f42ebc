import type { ComponentChildren } from "preact";
import { Link } from "../state/Link";
import { useSettings } from "../state/location";
import { FRESH_VIEWER } from "../state/moves";

const VIEWS = [
  ["inspect", "Inspect"],
  ["compare", "Compare"],
  ["history", "History"],
] as const;

/** The switch between views, and beside it what the view is about. */
export function ViewBar({ children }: { children?: ComponentChildren }) {
  const { view: current } = useSettings("view");
  return (
    <div class="view-bar">
      <nav aria-label="Views">
        {VIEWS.map(([view, label]) => (
          <Link
            key={view}
            to={view === current ? {} : { ...FRESH_VIEWER, view }}
            current={view === current}
          >
            {label}
          </Link>
        ))}
      </nav>
      <div class="view-subject">{children}</div>
    </div>
  );
}
