import { useState } from "preact/hooks";
import { parseAmount } from "../lib/amounts";
import { Entry } from "./Entry";
import "./action.css";

interface Props {
  label: string;
  class: string;
  value: string;
  onCommit(amount: number): void;
}

/** A text box for a number. Text that it cannot read changes nothing and gets a message. */
export function AmountEntry({ onCommit, ...props }: Props) {
  const [refusal, setRefusal] = useState<string | null>(null);
  const commit = (typed: string) => {
    try {
      onCommit(parseAmount(typed));
    } catch (error) {
      setRefusal((error as Error).message);
    }
  };
  const dismiss = () => setRefusal(null);
  return (
    <span class="amount" onInput={dismiss} onPointerDown={dismiss}>
      {refusal && (
        <span class="bubble failed" role="alert">
          {refusal}
        </span>
      )}
      <Entry {...props} onCommit={commit} />
    </span>
  );
}
