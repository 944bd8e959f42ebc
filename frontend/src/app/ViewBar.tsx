import type { ComponentChildren } from "preact";
import { Link } from "../state/Link";
import { useSettings } from "../state/location";
import { RESET_VIEWER } from "../state/moves";

const VIEWS = [
  ["inspect", "Inspect"],
  ["compare", "Compare"],
  ["history", "History"],
] as const;

/** The buttons that switch between views, followed by the view's own header. */
export function ViewBar({ children }: { children?: ComponentChildren }) {
  const { view: current } = useSettings("view");
  return (
    <div class="view-bar">
      <nav aria-label="Views">
        {VIEWS.map(([view, label]) => (
          <Link
            key={view}
            to={view === current ? {} : { ...RESET_VIEWER, view }}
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
