import type { ComponentChildren } from "preact";
import { clamp } from "../lib/numbers";
import { createStore, useStore } from "../lib/store";
import { Boundary } from "./Boundary";
import { Divider } from "./Divider";
import "./split.css";

/** All views share the divider's position, so that it stays put when the view changes. */
const tablePercent = createStore(43);

interface Props {
  left: ComponentChildren;
  right: ComponentChildren;
}

/** The variable table and the chosen variable, with a divider to drag. */
export function Split({ left, right }: Props) {
  const percent = useStore(tablePercent);
  const resize = (wanted: number) => tablePercent.set(clamp(wanted, 25, 75));
  return (
    <div class="split" style={{ "--split": `${percent}%` }}>
      <section class="pane" aria-label="Variables">
        <Boundary>{left}</Boundary>
      </section>
      <Divider label="Width of the variable table" percent={percent} onMove={resize} />
      <section class="pane" aria-label="Chosen variable">
        <Boundary>{right}</Boundary>
      </section>
    </div>
  );
}
