import { useState } from "preact/hooks";
import { type Answer, retryFailed } from "../api/queries";
import type { Finding, History, Phrase } from "../api/types";
import { plural } from "../lib/format";
import { Link } from "../state/Link";
import { compare, inspect, showElement } from "../state/moves";
import type { Change } from "../state/settings";
import "./findings.css";

const SHOWN_AT_FIRST = 4;

const SIGNS: Record<Finding["severity"], [sign: string, label: string]> = {
  error: ["×", "Error"],
  warning: ["!", "Warning"],
  info: ["i", "Note"],
};

function evidence(
  run: string,
  { checkpoint, variable, index, against }: NonNullable<Phrase["link"]>,
): Change {
  const at = { run, checkpoint };
  const place =
    against == null
      ? inspect(at, variable ?? null)
      : compare({ run, checkpoint: against }, at, variable ?? null);
  return index ? { ...place, ...showElement(index) } : place;
}

export function FindingList({ run, answer }: { run: string; answer: Answer<History> }) {
  const [showsAll, setShowsAll] = useState(false);
  if (answer.error) {
    return (
      <p class="banner" role="alert">
        No findings: {answer.error.message}{" "}
        <button type="button" class="link" onClick={retryFailed}>
          Try again
        </button>
      </p>
    );
  }
  const findings = answer.result?.findings ?? [];
  const hidden = showsAll ? 0 : Math.max(0, findings.length - SHOWN_AT_FIRST);
  return (
    <ul class="findings" aria-label="Findings" aria-busy={!answer.done}>
      {findings.slice(0, findings.length - hidden).map(({ severity, message, phrases }) => (
        <li key={message} class={severity}>
          <span class="sign" role="img" aria-label={SIGNS[severity][1]}>
            {SIGNS[severity][0]}
          </span>
          <p>
            {phrases.map(({ text, link }, position) =>
              link ? (
                <Link key={position} to={evidence(run, link)}>
                  {text}
                </Link>
              ) : (
                text
              ),
            )}
          </p>
        </li>
      ))}
      {findings.length === 0 && (
        <li class={answer.done ? "good" : undefined}>
          <span class="sign" aria-hidden="true">
            {answer.done ? "✓" : "…"}
          </span>
          <p>
            {answer.done
              ? "Nothing unusual was found, and no NaN in the weights or the optimizer's state."
              : "Reading the checkpoints…"}
          </p>
        </li>
      )}
      {hidden > 0 && (
        <li class="more">
          <button type="button" class="link" onClick={() => setShowsAll(true)}>
            Show {plural(hidden, "more finding")}
          </button>
        </li>
      )}
    </ul>
  );
}
