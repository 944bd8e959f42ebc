import "./segmented.css";

interface Props<T extends string> {
  label: string;
  /** Each choice's text, in order. */
  choices: Record<T, string>;
  /** The choices on offer, if not all are. */
  only?: readonly T[];
  /** Shown after a choice's text, such as a count. */
  detail?: ((choice: T) => string | undefined) | undefined;
  value: NoInfer<T>;
  onChange(value: T): void;
}

export function Segmented<T extends string>(props: Props<T>) {
  const { label, choices, only = Object.keys(choices) as T[], detail, value, onChange } = props;
  return (
    <fieldset class="segmented" aria-label={label}>
      {only.map((one) => (
        <button key={one} type="button" aria-pressed={one === value} onClick={() => onChange(one)}>
          {choices[one]}
          {detail?.(one) && <span class="detail"> {detail(one)}</span>}
        </button>
      ))}
    </fieldset>
  );
}
