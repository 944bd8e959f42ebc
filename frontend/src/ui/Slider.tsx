import { useRef } from "preact/hooks";
import { amend, navigate } from "../state/location";
import type { Change } from "../state/settings";
import "./slider.css";

interface Props {
  label: string;
  count: number;
  position: number;
  /** The text for the current position. */
  valueText: string;
  changeAt(position: number): Change;
}

/** A slider over a setting. One drag, or one key press however long, is one step for Back. */
export function Slider({ label, count, position, valueText, changeAt }: Props) {
  const isMoving = useRef(false);
  return (
    <div class="slider">
      <span class="muted">{label}</span>
      <input
        type="range"
        aria-label={label}
        aria-valuetext={valueText}
        style={{ "--filled": `${(position / (count - 1)) * 100}%` }}
        min={0}
        max={count - 1}
        value={position}
        onKeyDown={(event) => {
          isMoving.current = event.repeat;
        }}
        onInput={(event) => {
          (isMoving.current ? amend : navigate)(changeAt(event.currentTarget.valueAsNumber));
          isMoving.current = true;
        }}
        onChange={() => {
          isMoving.current = false;
        }}
      />
      <span class="slider-value clip" title={valueText}>
        {valueText}
      </span>
    </div>
  );
}
