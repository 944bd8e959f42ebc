import type { ComponentChildren } from "preact";
import "./segmented.css";

export interface Choice<T> {
  value: T;
  label: string;
  /** Shown after the label, such as a count. */
  detail?: ComponentChildren;
}

interface Props<T> {
  label: string;
  choices: Choice<T>[];
  value: T;
  onChange(value: T): void;
}

export function Segmented<T extends string>({ label, choices, value, onChange }: Props<T>) {
  return (
    <fieldset class="segmented" aria-label={label}>
      {choices.map((choice) => (
        <button
          key={choice.value}
          type="button"
          aria-pressed={choice.value === value}
          onClick={() => onChange(choice.value)}
        >
          {choice.label}
          {choice.detail !== undefined && <span class="detail"> {choice.detail}</span>}
        </button>
      ))}
    </fieldset>
  );
}
