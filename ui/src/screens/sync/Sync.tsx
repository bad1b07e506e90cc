import { ArrowDown, ArrowDownUp, ArrowUp, Link2, Unplug } from "lucide-react";
import { useState } from "react";
import { useDomain, useDomainStatus } from "../../api/place";
import { given, save } from "../../api/request";
import { type Action, connect, startRun, useLink } from "../../api/runs";
import { useTask } from "../../api/task";
import { Button } from "../../components/Button";
import { Checkbox, TextField } from "../../components/Field";
import { useFields } from "../../components/Form";
import { Emblem, Empty, Notice } from "../../components/Notice";
import { Problem } from "../../components/Outcome";
import { Card, Page } from "../../components/Page";
import { bytes, count, time } from "../../words";
import { advice } from "../../words/messages";
import { Connect } from "./Connect";
import { RunEnd } from "./RunEnd";
import { RunProgress } from "./RunProgress";
import "./Sync.css";

/** Exact, since it is saved again. */
function sizeText(size: number | null) {
  if (size === null) return "";
  if (size % 2 ** 20 === 0) return `${size / 2 ** 20} MiB`;
  return size % 1024 === 0 ? `${size / 1024} KiB` : String(size);
}

function Standing() {
  const status = useDomainStatus((status) => status);
  if (!status) return "Send this branch's changes, and fetch everyone else's.";
  const { unsent, waiting, last_level, last_run } = status;
  if (last_run === null) return "Not synced yet. Connect, then press Sync.";
  const level = last_level && waiting === 0 ? `Level at ${time(last_level)}.` : `Last run at ${time(last_run)}.`;
  return unsent > 0 ? `${level} To upload: up to ${count(unsent, "row")}.` : level;
}

export function Sync() {
  const domain = useDomain();
  const { connected, progress } = useLink((link) => link);
  const problem = useDomainStatus((status) => status?.problem);
  const [connecting, setConnecting] = useState(false);
  const fields = useFields({ transfer_size: sizeText(domain.transfer_size), dry_run: false });
  const starting = useTask();
  const busy = progress?.cancel !== undefined || starting.busy;
  const { transfer_size, dry_run } = fields.values;

  const start = (action: Action, dry_run: boolean) =>
    starting.run(async ({ signal }) => {
      if (transfer_size !== sizeText(domain.transfer_size))
        await save(domain.domain, { transfer_size: given(transfer_size) });
      if (!connected) await connect(domain, null, signal);
      void startRun(domain, action, { transfer_size: null, dry_run, only: [] });
    }, fields.blame());

  const button = (action: Action, label: string, icon: typeof ArrowUp) => (
    <Button
      look={action === "sync" && connected ? "primary" : "plain"}
      icon={icon}
      disabled={!connected || busy}
      onClick={() => start(action, dry_run)}
    >
      {label}
    </Button>
  );

  return (
    <Page title="Sync" about={<Standing />}>
      <Card>
        <div className="row link">
          <Emblem tone={connected ? "good" : "neutral"} icon={connected ? Link2 : Unplug} />
          <div className="page-title" role="status">
            <h2>{connected ? `Connected to ${connected.server}` : "Not connected"}</h2>
            <p className="muted">{connected?.address ?? domain.upstream[0]}</p>
          </div>
          <Button look={connected ? "plain" : "primary"} disabled={busy} onClick={() => setConnecting(true)}>
            {connected ? "Change server" : "Connect"}
          </Button>
        </div>
        <div className="row run-controls">
          <TextField
            label="Transfer size"
            hint="A cut link costs at most one batch of this size."
            placeholder={connected && domain.transfer_size === null ? bytes(connected.transfer_size) : "Such as 64 KiB"}
            disabled={busy}
            {...fields.bind("transfer_size")}
          />
          <div className="row">
            <Checkbox label="Dry run" disabled={busy} value={dry_run} onChange={(dry_run) => fields.set({ dry_run })} />
            {button("upload", "Upload", ArrowUp)}
            {button("download", "Download", ArrowDown)}
            {button("sync", "Sync", ArrowDownUp)}
          </div>
        </div>
      </Card>
      {!progress && problem && (
        <Notice tone="attention" title="The last run failed.">
          {advice(problem)}
        </Notice>
      )}
      <Problem failure={starting.failure} />
      {!progress && (
        <Empty icon={ArrowDownUp} title={connected ? "Ready to sync" : "Connect to begin"}>
          Upload sends this branch's changes, Download fetches everyone else's, and Sync does both. A dry run only
          counts.
        </Empty>
      )}
      {progress && (
        <RunEnd progress={progress} busy={busy} onAgain={() => start(progress.action, progress.plan.dry_run)} />
      )}
      {progress && (
        <RunProgress
          progress={progress}
          actions={progress.cancel && <Button onClick={progress.cancel}>Cancel</Button>}
        />
      )}
      {connecting && <Connect onClose={() => setConnecting(false)} />}
    </Page>
  );
}
