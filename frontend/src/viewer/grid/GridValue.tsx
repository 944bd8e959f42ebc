import { clamp } from "../../lib/numbers";
import { divergingColour } from "../colours";

interface Props {
  /** Undefined while it is being fetched. */
  text: string | undefined;
  /** Null for values that have no colour scale. */
  limit: number | null;
  dark: boolean;
}

export function GridValue({ text, limit, dark }: Props) {
  const number = Number(text);
  const isNonFinite = limit !== null && /nan|inf/i.test(text ?? "");
  const hasTint = limit !== null && Number.isFinite(number) && number !== 0;
  const colour = hasTint && divergingColour(clamp(number / limit, -1, 1), dark);
  return (
    <div
      class={isNonFinite ? "grid-value non-finite" : "grid-value"}
      title={text}
      // The background is faint, so that the text on it stays readable.
      style={colour ? { background: `color-mix(in srgb, ${colour} 32%, transparent)` } : undefined}
    >
      <span class="clip">{text}</span>
    </div>
  );
}
