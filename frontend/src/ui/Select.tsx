interface Props<T> {
  label: string;
  options: T[];
  describe(option: T): string;
  isChosen(option: T): boolean;
  onChange(option: T): void;
}

export function Select<T>({ label, options, describe, isChosen, onChange }: Props<T>) {
  return (
    <label class="labelled">
      {label}
      <select
        value={options.findIndex(isChosen)}
        onChange={(event) => onChange(options[Number(event.currentTarget.value)] as T)}
      >
        {options.map((option, position) => (
          <option key={position} value={position}>
            {describe(option)}
          </option>
        ))}
      </select>
    </label>
  );
}
