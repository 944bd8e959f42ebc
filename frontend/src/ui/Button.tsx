import type { ComponentChildren } from "preact";

interface Props {
  look?: "button" | "link" | "icon" | "chip";
  /** The accessible name, for when the text is a symbol or makes sense only with its neighbours. */
  name?: string;
  title?: string;
  onClick(): void;
  children: ComponentChildren;
}

export function Button({ look = "button", name, title = name, onClick, children }: Props) {
  return (
    <button type="button" class={look} aria-label={name} title={title} onClick={onClick}>
      {children}
    </button>
  );
}
