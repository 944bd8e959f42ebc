import { useState } from "preact/hooks";

interface Props {
  label: string;
  value: string;
  onCommit(value: string): void;
  placeholder?: string;
  hint?: string;
  class?: string;
}

/** A text box that takes effect on Enter or on leaving it. Escape drops what was typed. */
export function Entry({ label, value, onCommit, placeholder, hint, class: className }: Props) {
  const [draft, setDraft] = useState<string | null>(null);
  const commit = () => {
    if (draft !== null && draft.trim() !== value) onCommit(draft.trim());
    setDraft(null);
  };
  return (
    <input
      type="text"
      class={className}
      aria-label={label}
      title={hint ?? label}
      placeholder={placeholder}
      spellcheck={false}
      autocomplete="off"
      value={draft ?? value}
      onInput={(event) => setDraft(event.currentTarget.value)}
      onBlur={commit}
      onKeyDown={(event) => {
        if (event.key === "Enter") commit();
        if (event.key === "Escape") setDraft(null);
      }}
    />
  );
}
