import type { ComponentChildren } from "preact";
import { useRef } from "preact/hooks";
import { clamp } from "../lib/numbers";
import { createStore, useStore } from "../lib/store";
import { Boundary } from "./Boundary";
import "./split.css";

const KEY_MOVES: Record<string, number> = { ArrowLeft: -4, ArrowRight: 4 };

/** All views share the divider's position, so that it stays put when the view changes. */
const tablePercent = createStore(43);

interface Props {
  left: ComponentChildren;
  right: ComponentChildren;
}

/** The variable table and the chosen variable, with a divider to drag. */
export function Split({ left, right }: Props) {
  const container = useRef<HTMLDivElement | null>(null);
  const percent = useStore(tablePercent, (value) => value);
  const resize = (wanted: number) => tablePercent.set(clamp(wanted, 25, 75));
  return (
    <div class="split" ref={container} style={{ "--split": `${percent}%` }}>
      <section class="pane" aria-label="Variables">
        <Boundary>{left}</Boundary>
      </section>
      <hr
        tabIndex={0}
        aria-label="Width of the variable table"
        aria-orientation="vertical"
        aria-valuenow={Math.round(percent)}
        onKeyDown={(event) => resize(percent + (KEY_MOVES[event.key] ?? 0))}
        onPointerDown={(event) => {
          event.preventDefault();
          event.currentTarget.setPointerCapture(event.pointerId);
        }}
        onPointerMove={(event) => {
          const box = container.current?.getBoundingClientRect();
          if (box && event.currentTarget.hasPointerCapture(event.pointerId)) {
            resize(((event.clientX - box.left) / box.width) * 100);
          }
        }}
      />
      <section class="pane" aria-label="Chosen variable">
        <Boundary>{right}</Boundary>
      </section>
    </div>
  );
}
