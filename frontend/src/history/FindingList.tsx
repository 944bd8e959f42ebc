import { useState } from "preact/hooks";
import { type Answer, isBusy, isHeld, retryFailed } from "../api/queries";
import type { Finding, History, Phrase } from "../api/types";
import { plural } from "../lib/format";
import { Link } from "../state/Link";
import { compare, inspect, showElement } from "../state/moves";
import type { Change } from "../state/settings";
import { Button } from "../ui/Button";
import { ResumeAdvice } from "./ResumeAdvice";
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
  // Findings name stored variables.
  return { ...place, ...(index && showElement(index)), derive: "auto" };
}

interface ItemProps {
  finding: Finding;
  onFollow?(): void;
}

export function FindingItem({ finding: { run, severity, phrases }, onFollow }: ItemProps) {
  return (
    <li class={severity}>
      <span class="sign" role="img" aria-label={SIGNS[severity][1]}>
        {SIGNS[severity][0]}
      </span>
      <p>
        {phrases.map(({ text, link }, position) =>
          link ? (
            <Link key={position} to={evidence(run, link)} onFollow={onFollow}>
              {text}
            </Link>
          ) : (
            text
          ),
        )}
      </p>
    </li>
  );
}

interface Props {
  answer: Answer<History>;
  /** Whether the user has left out some saves or variables. */
  isNarrowed: boolean;
}

export function FindingList({ answer, isNarrowed }: Props) {
  const [showsAll, setShowsAll] = useState(false);
  if (answer.error) {
    return (
      <p class="banner" role="alert">
        No findings: {answer.error.message}{" "}
        <Button look="link" onClick={retryFailed}>
          Try again
        </Button>
      </p>
    );
  }
  const findings = answer.result?.findings ?? [];
  const report = answer.done ? answer.result : null;
  const hasAlarm = report?.outcome !== "passed" || findings.some((f) => f.severity !== "info");
  const isSampled = answer.result?.columns.some(({ sampled }) => sampled);
  const isClear = !hasAlarm && !isNarrowed;
  const hidden = showsAll ? 0 : Math.max(0, findings.length - SHOWN_AT_FIRST);
  return (
    <ul class="findings" aria-label="Findings" aria-busy={isBusy(answer)}>
      {findings.slice(0, findings.length - hidden).map((finding) => (
        <FindingItem key={finding.message} finding={finding} />
      ))}
      <li class={isClear ? "good" : undefined}>
        <span class="sign" aria-hidden="true">
          {isClear ? "✓" : report ? "→" : "…"}
        </span>
        {report ? (
          <div>
            {!hasAlarm && `Nothing unusual was found${isNarrowed ? " in this part" : ""}. `}
            <span class="muted">{report.verdict}</span>
            {(report.columns.length > 1 || hasAlarm) && <ResumeAdvice run={report.resume} />}
          </div>
        ) : (
          <p>
            {isSampled
              ? answer.result?.verdict
              : isHeld(answer)
                ? "The run has not been checked yet."
                : "Reading the checkpoints…"}
          </p>
        )}
      </li>
      {hidden > 0 && (
        <li class="more">
          <Button look="link" onClick={() => setShowsAll(true)}>
            Show {plural(hidden, "more finding")}
          </Button>
        </li>
      )}
    </ul>
  );
}
