import type { ComponentChildren } from "preact";

interface Props {
  text: string;
  isStale?: boolean;
  /** Shown before the text. */
  children?: ComponentChildren;
}

/** The answer in words, with its first sentence in bold. */
export function Verdict({ text, isStale, children }: Props) {
  const [, lead = text, rest] = text.match(/^(.*?\.)( .*)$/s) ?? [];
  return (
    <h2 class={isStale ? "verdict stale" : "verdict"} aria-live="polite">
      {children} {lead}
      <span class="verdict-rest">{rest}</span>
    </h2>
  );
}
