import { go } from "../../api/place";
import type { Progress } from "../../api/runs";
import { Button } from "../../components/Button";
import { Notice } from "../../components/Notice";
import { count } from "../../words";
import { moved } from "../../words/runs";
import { resumePoint } from "./RunProgress";

const FAILURES = { cancelled: "Cancelled.", unreachable: "Link lost.", refused: "The server refused." };

/** How the latest run ended. */
export function RunEnd({ progress, busy, onAgain }: { progress: Progress; busy: boolean; onAgain: () => void }) {
  const { action, result, failure } = progress;
  if (result) {
    const here = result.waiting - result.waiting_upstream;
    const level = result.level && result.waiting === 0 && !result.dry_run;
    return (
      <Notice
        tone={result.waiting + result.unready.length > 0 ? "attention" : result.dry_run ? "info" : "good"}
        title={level ? `Level with ${result.upstream}.` : undefined}
        action={here > 0 && <Button onClick={() => go("review")}>Review</Button>}
      >
        {moved(action, result)}
        {result.unready.length > 0 && ` Not synced yet: ${result.unready.join(", ")}. Sync ${result.upstream} first.`}
        {here > 0 && ` Waiting for your review: ${count(here, "row")}.`}
        {result.waiting_upstream > 0 && ` Waiting at ${result.upstream}: ${count(result.waiting_upstream, "row")}.`}
      </Notice>
    );
  }
  if (!failure) return null;
  const cancelled = failure.kind === "cancelled";
  const resumes = cancelled || failure.kind === "unreachable" ? resumePoint(progress) : undefined;
  const what = FAILURES[failure.kind as keyof typeof FAILURES] ?? `The ${action} failed.`;
  return (
    <Notice
      tone={cancelled ? "info" : "bad"}
      title={resumes ? `${what} ${resumes}` : what}
      action={
        <Button busy={busy} onClick={onAgain}>
          {resumes ? "Resume" : "Retry"}
        </Button>
      }
    >
      {cancelled ? "Nothing is lost." : failure.message}
    </Notice>
  );
}
