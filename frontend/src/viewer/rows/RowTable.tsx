import { useState } from "preact/hooks";
import { useAnswer, useHeld } from "../../api/queries";
import type { RowReport, RowsRef } from "../../api/types";
import { formatInteger, formatNumber } from "../../lib/format";
import { useThrottled } from "../../lib/hooks";
import { Link } from "../../state/Link";
import type { Change } from "../../state/settings";
import { Button } from "../../ui/Button";

const PAGE = 50;
const TYPING_MS = 200;

interface Props {
  request: RowsRef;
  report: RowReport;
  noun: string;
  toRow(row: number): Change;
}

/** Every row that was added or moved, or the largest ones, a page at a time; or those found. */
export function RowTable({ request, report, noun, toRow }: Props) {
  const [typed, setTyped] = useState("");
  const [wanted, setOffset] = useState(0);
  const find = useThrottled(typed.trim(), TYPING_MS);
  const answer = useHeld(useAnswer("row_page", { ...request, find, offset: wanted }));
  const { entries = [], total = 0, offset = 0 } = answer.result ?? {};
  const isPair = report.moved !== null;
  const hasTokens = report.vocabulary !== null;
  const ofPair = report.added > 0 ? "Added, then moved most" : "Moved most";
  const label = `Find a ${hasTokens ? "token or " : ""}${noun}`;
  const turn = (text: string, to: number) => (
    <Button look="link" onClick={() => setOffset(to)}>
      {text}
    </Button>
  );

  return (
    <div class="row-table" aria-busy={!answer.done}>
      <input
        type="search"
        aria-label={label}
        placeholder={label}
        spellcheck={false}
        value={typed}
        onInput={(event) => {
          setTyped(event.currentTarget.value);
          setOffset(0);
        }}
      />
      <div class="entries">
        <table class="plain-table">
          <caption>{find ? "Found" : isPair ? ofPair : `Largest ${noun}s`}</caption>
          <thead>
            <tr>
              <th>{noun === "row" ? "Row" : "Column"}</th>
              {hasTokens && <th class="of-token">Token</th>}
              {(isPair ? ["‖Δ‖", "‖A‖", "‖B‖"] : ["Norm"]).map((title) => (
                <th key={title}>{title}</th>
              ))}
            </tr>
          </thead>
          <tbody>
            {entries.map(({ row, token, norm, norm_b, change }) => (
              <tr key={row}>
                {/* The viewer shows a pair's overlap, which an added row is outside. */}
                <td>{norm === null ? row : <Link to={toRow(row)}>{row}</Link>}</td>
                {hasTokens && (
                  <td class="of-token" title={token ?? undefined}>
                    <bdi class="token">{token}</bdi>
                  </td>
                )}
                {isPair && <td>{norm === null ? "added" : formatNumber(change, 3)}</td>}
                <td>{formatNumber(norm, 3)}</td>
                {isPair && <td>{formatNumber(norm_b, 3)}</td>}
              </tr>
            ))}
          </tbody>
        </table>
        {answer.error && <p class="field-error">{answer.error.message}</p>}
        {answer.result && total === 0 && <p class="muted">None.</p>}
      </div>
      {(total > PAGE || offset > 0) && (
        <div class="pages">
          <span class="muted">
            {formatInteger(Math.min(offset + 1, total))} to{" "}
            {formatInteger(Math.min(offset + PAGE, total))} of {formatInteger(total)}
          </span>
          {offset > 0 && turn("Previous", offset - PAGE)}
          {offset + PAGE < total && turn("Next", offset + PAGE)}
        </div>
      )}
    </div>
  );
}
