import { ARROWS } from "../lib/keys";
import "./split.css";

const KEY_PERCENT = 4;

interface Props {
  label: string;
  /** The divider's position, as a percentage of its parent's width. */
  percent: number;
  onMove(percent: number): void;
}

/** A vertical line between two panes, which can be dragged or moved with the arrow keys. */
export function Divider({ label, percent, onMove }: Props) {
  return (
    <hr
      class="divider"
      tabIndex={0}
      aria-label={label}
      aria-orientation="vertical"
      aria-valuenow={Math.round(percent)}
      onKeyDown={({ key }) =>
        ARROWS[key]?.column && onMove(percent + KEY_PERCENT * ARROWS[key].column)
      }
      onPointerDown={(event) => {
        event.preventDefault();
        event.currentTarget.setPointerCapture(event.pointerId);
      }}
      onPointerMove={({ currentTarget, pointerId, clientX }) => {
        const box = currentTarget.parentElement?.getBoundingClientRect();
        if (box && currentTarget.hasPointerCapture(pointerId))
          onMove(((clientX - box.left) / box.width) * 100);
      }}
    />
  );
}
