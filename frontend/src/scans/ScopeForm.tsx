import { Button } from "../ui/Button";
import { describeScope, type Scope } from "./scope";
import "./scans.css";

const LABELS = {
  within: "Only variables",
  first_step: "From step",
  last_step: "To step",
  every: "One save in",
};

interface Props {
  /** It has the keys that can be set. */
  scope: Scope;
  onChange(scope: Scope): void;
}

const keysOf = (scope: Scope) => Object.keys(scope) as (keyof Scope)[];

export function ScopeForm({ scope, onChange }: Props) {
  return (
    <form
      class="toolbar"
      key={JSON.stringify(scope)}
      onSubmit={(event) => {
        event.preventDefault();
        const typed = new FormData(event.currentTarget);
        onChange(
          Object.fromEntries(keysOf(scope).map((key) => [key, String(typed.get(key)).trim()])),
        );
      }}
    >
      {keysOf(scope).map((key) => (
        <label key={key} class="labelled">
          {LABELS[key]}
          <input
            name={key}
            defaultValue={scope[key]}
            {...(key === "within"
              ? { type: "text", placeholder: "words or /regex/", spellcheck: false }
              : { type: "number", min: Number(key === "every") })}
          />
        </label>
      ))}
      <button type="submit" class="button">
        Apply
      </button>
    </form>
  );
}

/** Stays in sight for as long as anything is left out. */
export function ScopeNote({ scope, onChange }: Props) {
  const described = describeScope(scope);
  if (!described) return null;
  const widen = () => onChange(Object.fromEntries(keysOf(scope).map((key) => [key, ""])));
  return (
    <p class="banner">
      Narrowed to {described}.{" "}
      <Button look="link" onClick={widen}>
        Include everything
      </Button>
    </p>
  );
}
