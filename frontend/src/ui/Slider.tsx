import "./slider.css";

interface Props {
  label: string;
  count: number;
  position: number;
  /** The text for the current position. */
  valueText: string;
  onChange(position: number): void;
}

export function Slider({ label, count, position, valueText, onChange }: Props) {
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
        onInput={(event) => onChange(event.currentTarget.valueAsNumber)}
      />
      <span class="slider-value clip" title={valueText}>
        {valueText}
      </span>
    </div>
  );
}
