import { groups } from "d3-array";
import type { CheckedRun } from "../api/types";
import { Link } from "../state/Link";
import { inspect } from "../state/moves";

/** Which save to resume from, and the reason for passing over each later one. */
export function ResumeAdvice({ run, onFollow }: { run: CheckedRun; onFollow?(): void }) {
  const { name, advice, resume_checkpoint: checkpoint, passed_over } = run;
  const start = checkpoint === null ? -1 : advice.indexOf(checkpoint, "Resume from".length);
  return (
    <div class="resume">
      <p>
        {checkpoint === null || start < 0 ? (
          advice
        ) : (
          <>
            {advice.slice(0, start)}
            <Link to={inspect({ run: name, checkpoint }, null)} onFollow={onFollow}>
              {checkpoint}
            </Link>
            {advice.slice(start + checkpoint.length)}
          </>
        )}
      </p>
      {passed_over.length > 0 && (
        <details>
          <summary>{checkpoint === null ? "Why not?" : "Why not a later save?"}</summary>
          {groups(passed_over, ({ reason }) => reason).map(([reason, saves]) => (
            <p key={reason}>
              <b>{saves.map((save) => save.checkpoint).join(", ")}</b>: {reason}.
            </p>
          ))}
        </details>
      )}
    </div>
  );
}
