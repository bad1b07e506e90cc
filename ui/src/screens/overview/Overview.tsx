import { ArrowDownUp, DatabaseZap, Store } from "lucide-react";
import { useEffect, useReducer } from "react";
import { go, useOverview } from "../../api/place";
import { useTask } from "../../api/task";
import type { DomainStatus } from "../../bindings";
import { Button } from "../../components/Button";
import { Busy, Empty, Notice } from "../../components/Notice";
import { Problem } from "../../components/Outcome";
import { Page } from "../../components/Page";
import { InviteButton } from "../../nodes/Invite";
import { ServerButton } from "../../nodes/ServerButton";
import { needsYou } from "../../nodes/states";
import { count, number } from "../../words";
import { advice } from "../../words/messages";
import { Branches } from "./Branches";
import { Domains } from "./Domains";
import { useLags } from "./lag";
import "./Overview.css";

const NONE: DomainStatus[] = [];

/** Redraws twice a minute, so that "just now" does not stay when nothing else changes. */
function useAgeing() {
  const [, redraw] = useReducer((times: number) => times + 1, 0);
  useEffect(() => {
    const timer = setInterval(redraw, 30_000);
    return () => clearInterval(timer);
  }, []);
}

function verdict(domains: DomainStatus[]) {
  const branches = domains.flatMap((it) => it.nodes).filter((node) => node.band !== null);
  const late = branches.filter(needsYou).length;
  const level = branches.filter((node) => node.band === "level").length;
  if (branches.length === 0) return "Every domain of this machine, and how it stands.";
  if (late > 0) return `${number(late)} of ${count(branches.length, "branch")} ${late === 1 ? "needs" : "need"} you.`;
  if (domains.some((it) => it.waiting > 0)) return "No branch is far behind, but some rows wait for you.";
  return level === branches.length
    ? "Every branch is level."
    : `${number(level)} of ${count(branches.length, "branch")} ${level === 1 ? "is" : "are"} level, and none is far behind.`;
}

function Needs({ status: { domain, problem, waiting } }: { status: DomainStatus }) {
  return (
    <>
      {problem !== null && (
        <Notice tone="bad">
          {domain}: {advice(problem)}
        </Notice>
      )}
      {waiting > 0 && (
        <Notice tone="attention" action={<Button onClick={() => go("review", { domain })}>Review</Button>}>
          {count(waiting, "row")} of {domain} {waiting === 1 ? "waits" : "wait"} for your decision.
        </Notice>
      )}
    </>
  );
}

export function Overview() {
  const domains = useOverview((overview) => overview.status?.domains) ?? NONE;
  const serves = useOverview((overview) => Boolean(overview.settings?.listen));
  const stopped = useOverview((overview) => overview.server === "stopped");
  const lags = useLags(domains.map((it) => it.domain));
  const starting = useTask();
  const failed = useOverview((overview) => overview.problem !== null);
  useAgeing();
  return (
    <Page
      fill
      title="Overview"
      about={verdict(domains)}
      actions={serves && <InviteButton look={stopped ? "plain" : "primary"} />}
    >
      {serves && stopped && (
        <Notice tone="attention" action={<ServerButton task={starting} />}>
          The server is stopped, so no branch can sync.
        </Notice>
      )}
      <Problem failure={starting.failure} />
      {domains.map((status) => (
        <Needs key={status.domain} status={status} />
      ))}
      {domains.length > 0 && <Domains domains={domains} lags={lags} />}
      {domains.length === 0 && !failed && <Busy>Waiting for the database…</Busy>}
      {domains.length === 0 && failed && (
        <Empty
          tone="bad"
          icon={DatabaseZap}
          title="Nothing can be shown"
          action={<Button onClick={() => go("doctor")}>Go to Doctor</Button>}
        >
          Branchline keeps trying. If the database has moved or has a new password, enter that under Doctor.
        </Empty>
      )}
      {domains.some((it) => it.nodes.length > 0) && <Branches domains={domains} lags={lags} />}
      {domains.length > 0 && domains.every((it) => it.nodes.length === 0) && (
        <div className="panel">
          {serves ? (
            <Empty icon={Store} title="Invite your first branch">
              Invite makes a code to paste at the branch. It then shows here, with its backlog and its lag.
            </Empty>
          ) : (
            <Empty
              icon={ArrowDownUp}
              title="This machine is a branch"
              action={<Button onClick={() => go("sync")}>Go to Sync</Button>}
            >
              Sync by hand, or start the server to stay in step all the time.
            </Empty>
          )}
        </div>
      )}
    </Page>
  );
}
