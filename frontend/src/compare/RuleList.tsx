import { useId, useState } from "preact/hooks";
import type { TextPair } from "../state/codecs";
import { Button } from "../ui/Button";

const MAX_SUGGESTIONS = 50;

interface Field {
  label: string;
  placeholder?: string;
  suggestions?: string[];
  optional?: boolean;
}

type FieldProps = { field: Field; value: string; onInput(value: string): void };

function RuleField({ field, value, onInput }: FieldProps) {
  const listId = useId();
  const matching = field.suggestions
    ?.filter((name) => name.includes(value))
    .slice(0, MAX_SUGGESTIONS);
  return (
    <>
      <input
        type="text"
        aria-label={field.label}
        placeholder={field.placeholder ?? field.label}
        list={matching && listId}
        required={!field.optional}
        spellcheck={false}
        value={value}
        onInput={(event) => onInput(event.currentTarget.value)}
      />
      <datalist id={listId}>
        {matching?.map((name) => (
          <option key={name} value={name} />
        ))}
      </datalist>
    </>
  );
}

interface Props {
  title: string;
  action: string;
  fields: [Field, Field];
  rules: TextPair[];
  /** Shown after each rule. */
  notes?: string[] | undefined;
  onChange(rules: TextPair[]): void;
}

/** A list of "this → that" rules, with a form that adds one. */
export function RuleList({ title, action, fields, rules, notes, onChange }: Props) {
  const [[from, to], setDraft] = useState<TextPair>(["", ""]);
  return (
    <div class="rules">
      <h3>{title}</h3>
      {rules.map((rule, position) => (
        <div key={position} class="toolbar">
          <code>{rule[0]}</code> → <code>{rule[1]}</code>
          <span class="muted">{notes?.[position]}</span>
          <Button
            look="icon"
            name={`Remove ${rule.join(" → ")}`}
            onClick={() => onChange(rules.toSpliced(position, 1))}
          >
            ×
          </Button>
        </div>
      ))}
      <form
        class="toolbar"
        onSubmit={(event) => {
          event.preventDefault();
          onChange([...rules, [from, to]]);
          setDraft(["", ""]);
        }}
      >
        <RuleField field={fields[0]} value={from} onInput={(value) => setDraft([value, to])} />→
        <RuleField field={fields[1]} value={to} onInput={(value) => setDraft([from, value])} />
        <button type="submit" class="button">
          {action}
        </button>
      </form>
    </div>
  );
}
