import type { ComponentChildren } from "preact";
import { useRef } from "preact/hooks";
import type { Cell } from "../plane";
import { type Mark, markUnder } from "./marks";
import type { Projection } from "./projection";

const CLICK_SLACK_PX = 4;
const ZOOM_PER_WHEEL_PX = 1.003;
const WHEEL_LINE_PX = 30;

export interface Gestures {
  zoom(factor: number, anchor: Cell): void;
  pan(by: Cell): void;
  point(at: Cell | Mark | null): void;
  click(at: Cell | Mark): void;
  /** True if the key was used. */
  press(key: string): boolean;
}

interface Props {
  label: string;
  projection: Projection;
  gestures: Gestures;
  /** Pointing at a mark means the element that it stands for, not the cell under the pointer. */
  marks: Mark[];
  children: ComponentChildren;
}

/** Translates pointer and keyboard events into gestures on the plane. */
export function Surface({ label, projection, gestures, marks, children }: Props) {
  const drag = useRef<{ x: number; y: number; travelled: number } | null>(null);
  const { region, box, cell } = projection;

  const pointOf = ({ clientX, clientY, currentTarget }: MouseEvent) => {
    const { left, top } = (currentTarget as HTMLElement).getBoundingClientRect();
    return { x: clientX - left, y: clientY - top };
  };
  const under = (event: MouseEvent) => projection.at(pointOf(event));
  const targetOf = (event: MouseEvent) => {
    const mark = markUnder(marks, pointOf(event));
    if (mark) return mark;
    const { row, column } = under(event);
    const isInside =
      row >= region.top && row < region.bottom && column >= region.left && column < region.right;
    return isInside ? { row: Math.floor(row), column: Math.floor(column) } : null;
  };

  return (
    <div
      class="surface"
      role="application"
      aria-label={`${label}. Arrow keys move between cells, plus and minus zoom, 0 shows all.`}
      tabIndex={0}
      style={{ width: `${box.x + box.width}px`, height: `${box.y + box.height}px` }}
      onWheel={(event) => {
        event.preventDefault();
        const pixels = event.deltaY * (event.deltaMode === 0 ? 1 : WHEEL_LINE_PX);
        // Browsers report a pinch as small wheel events with Ctrl held.
        gestures.zoom(ZOOM_PER_WHEEL_PX ** (-pixels * (event.ctrlKey ? 3 : 1)), under(event));
      }}
      onDblClick={(event) => gestures.zoom(4, under(event))}
      onPointerDown={(event) => {
        if (event.button !== 0) return;
        event.currentTarget.setPointerCapture(event.pointerId);
        drag.current = { x: event.clientX, y: event.clientY, travelled: 0 };
      }}
      onPointerMove={(event) => {
        if (!drag.current) return gestures.point(targetOf(event));
        const [across, down] = [event.clientX - drag.current.x, event.clientY - drag.current.y];
        const travelled = drag.current.travelled + Math.hypot(across, down);
        drag.current = { x: event.clientX, y: event.clientY, travelled };
        gestures.pan({ row: -down / cell.height, column: -across / cell.width });
      }}
      onPointerUp={(event) => {
        const clicked = drag.current && drag.current.travelled < CLICK_SLACK_PX && targetOf(event);
        if (clicked) gestures.click(clicked);
      }}
      onLostPointerCapture={() => {
        drag.current = null;
      }}
      onPointerLeave={() => gestures.point(null)}
      onKeyDown={(event) => {
        const isPlain = !event.ctrlKey && !event.metaKey && !event.altKey;
        if (isPlain && gestures.press(event.key)) event.preventDefault();
      }}
    >
      {children}
    </div>
  );
}
