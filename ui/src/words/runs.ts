import type { Action } from "../api/runs";
import type { Run, Transfer } from "../bindings";
import { bytes, count } from ".";

/** What a run moved, or would move. */
export function moved(action: Action, run: Run) {
  const way = (done: string, planned: string, { rows, batches, ...transfer }: Transfer) => {
    if (rows === 0) return `Nothing to ${planned}.`;
    const totals = `${count(rows, "row")} in ${count(batches, "batch")} (${bytes(transfer.bytes)})`;
    return run.dry_run ? `Would ${planned} ${totals}.` : `${done} ${totals}.`;
  };
  const upload = action === "download" ? [] : [way("Uploaded", "upload", run.upload)];
  const download = action === "upload" ? [] : [way("Downloaded", "download", run.download)];
  return [...upload, ...download].join(" ");
}
