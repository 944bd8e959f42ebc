import { amend, useSettings } from "../state/location";

interface Props {
  setting: "search" | "run_filter";
  label: string;
  error: string | null;
}

export function SearchBox({ setting, label, error }: Props) {
  const text = useSettings(setting)[setting];
  return (
    <div class="search">
      <input
        type="search"
        aria-label={label}
        aria-invalid={error !== null}
        placeholder={label}
        title="Words that must all occur, or a /regular expression/"
        spellcheck={false}
        value={text}
        onInput={(event) => amend({ [setting]: event.currentTarget.value })}
      />
      {error && (
        <p class="field-error" role="alert">
          {error}
        </p>
      )}
    </div>
  );
}
