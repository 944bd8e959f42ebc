interface Props {
  direction: "vertical" | "horizontal";
  label: string;
  first: number;
  shown: number;
  total: number;
  onChange(first: number): void;
}

/** A range input, because browsers cap a scrolling element at about a million rows. */
export function Scrollbar({ direction, label, first, shown, total, onChange }: Props) {
  if (shown >= total) return null;
  return (
    <input
      type="range"
      class={`scrollbar ${direction}`}
      aria-label={label}
      style={{ "--thumb": `max(28px, ${(shown / total) * 100}%)` }}
      min={0}
      max={total - shown}
      value={first}
      onInput={(event) => onChange(event.currentTarget.valueAsNumber)}
    />
  );
}
