import { max, mean, sum } from "d3-array";
import type { ComponentChildren } from "preact";
import { useRef, useState } from "preact/hooks";
import type { Answer } from "../api/queries";
import { effortOf, startScan, stop } from "../api/scans";
import { formatBytes, formatDuration } from "../lib/format";
import { Button } from "../ui/Button";
import "./scans.css";

/** A scan that is about to end needs no controls. */
const SHOWN_FROM_SECONDS = 4;

interface Props {
  /** What is read, as the subject of a sentence. */
  subject: string;
  of: Answer<unknown>[];
  hasQuickLook?: boolean;
  /** The cache keeps whole variables, so a scan of just one loses its work when it is stopped. */
  startsOver?: boolean;
  /** The controls for a narrower scope. */
  children?: ComponentChildren;
}

/** Before a long scan its cost and the choices, and during one the time left and Stop. */
export function ScanBar({ subject, of, hasQuickLook, startsOver, children }: Props) {
  const [isNarrowing, setNarrowing] = useState(false);
  const unfinished = of.filter(({ done }) => !done);
  const estimates = unfinished.flatMap(({ estimate }) => estimate ?? []);
  const efforts = new Set(unfinished.map(effortOf));
  const left = max(unfinished, ({ seconds_left }) => seconds_left ?? undefined);
  const isStopped = unfinished.some((answer) => answer.isStopped);
  const isChosen = efforts.has("all") || efforts.has("quick");
  const isShown = useRef(false);
  isShown.current =
    unfinished.length > 0 && (isShown.current || isChosen || (left ?? 0) > SHOWN_FROM_SECONDS);
  if (!isShown.current && !isStopped && estimates.length === 0) return null;

  const percent = Math.floor(100 * (mean(of, (one) => (one.done ? 1 : one.progress)) ?? 0));
  const isWaiting = isStopped || estimates.length > 0;
  const cost = `${formatBytes(sum(estimates, ({ bytes }) => bytes))}, which takes ${formatDuration(sum(estimates, ({ seconds }) => seconds))}`;
  const pace = left === undefined ? "" : `, ${formatDuration(left)} left`;
  return (
    <section class="scan-bar" aria-label={`Scan: ${subject}`}>
      <div class="toolbar">
        <p>
          {isStopped
            ? `Stopped at ${percent} %.${startsOver ? "" : " What was finished is kept."}`
            : isWaiting
              ? `${subject} means reading ${cost}.`
              : efforts.has("quick")
                ? "Taking samples…"
                : `Reading: ${percent} %${pace}`}
        </p>
        <div class="toolbar">
          {isWaiting && hasQuickLook && !isChosen && (
            <Button onClick={() => startScan(of, "quick")}>Quick look</Button>
          )}
          {isWaiting && children && (
            <button
              type="button"
              class="button"
              aria-expanded={isNarrowing}
              onClick={() => setNarrowing(!isNarrowing)}
            >
              Narrow…
            </button>
          )}
          <Button onClick={() => (isWaiting ? startScan(of, "all") : stop(of))}>
            {!isWaiting ? "Stop" : isStopped && !startsOver ? "Continue" : "Read all"}
          </Button>
        </div>{" "}
      </div>
      {isWaiting && isNarrowing && children}
    </section>
  );
}
