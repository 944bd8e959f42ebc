/** The end of a name that is always shown: its last word if that is short, or its step. */
const KEPT_END = /(?<=[-_/ ])((step |epoch )?\d+|[^-_/ ]{1,6})$/u;

interface Props {
  text: string;
  title?: string;
  /** How many of its last characters the name shares with similar names; see `sharedEndings`. */
  sharedEnd?: number | undefined;
}

/**
 * A name that is truncated at its start, because names usually differ at their ends. An ending that
 * it shares with other names is truncated first.
 */
export function Name({ text, title = text, sharedEnd }: Props) {
  if (!sharedEnd) {
    return (
      <span class="name clip" title={title}>
        <bdi dir="ltr">{text}</bdi>
      </span>
    );
  }
  const characters = [...text];
  const kept =
    characters.length - Math.min([...(text.match(KEPT_END)?.[0] ?? "")].length, sharedEnd);
  const part = (from: number, to?: number) => characters.slice(from, to).join("");
  // Screen readers would pause between the parts, so they get the name in one piece.
  return (
    <span class="name-parts" title={title}>
      <span class="hidden">{text}</span>
      <span class="name clip" aria-hidden="true">
        <bdi dir="ltr">{part(0, -sharedEnd)}</bdi>
      </span>
      <span
        class={sharedEnd + kept - characters.length > 3 ? "shared clip" : undefined}
        aria-hidden="true"
      >
        {part(-sharedEnd, kept)}
      </span>
      <span aria-hidden="true">{part(kept)}</span>
    </span>
  );
}
