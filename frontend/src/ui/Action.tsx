import { useEffect, useState } from "preact/hooks";
import "./action.css";

const CONFIRMATION_MS = 2000;

interface Props {
  label: string;
  /** The accessible name, for when `label` makes sense only with the text beside it. */
  name?: string;
  confirmation?: string;
  run(): Promise<void>;
}

/** A button that runs an asynchronous action and then shows its success or error. */
export function Action({ label, name, confirmation, run }: Props) {
  const [state, setState] = useState<"idle" | "busy" | "done" | Error>("idle");
  useEffect(() => {
    if (state !== "done") return;
    const timer = setTimeout(() => setState("idle"), CONFIRMATION_MS);
    return () => clearTimeout(timer);
  }, [state]);
  const start = () => {
    if (state === "busy") return;
    setState("busy");
    run().then(() => setState("done"), setState);
  };
  return (
    <span class="action">
      <button
        type="button"
        class="link"
        aria-label={name}
        aria-busy={state === "busy"}
        onClick={start}
        onBlur={() => state instanceof Error && setState("idle")}
      >
        {label}
      </button>
      {state === "done" && confirmation && (
        <span class="bubble" role="status">
          {confirmation}
        </span>
      )}
      {state instanceof Error && (
        <span class="bubble failed" role="alert">
          {state.message}
        </span>
      )}
    </span>
  );
}
