/** Each domain's link and its latest run. They are kept apart from the screens, so a run goes on whatever is shown. */

import { create } from "zustand";
import type { Compared, Connected, Event, Plan, Run, Totals } from "../bindings";
import { type Domain, go, type LogTab, useDomain, usePlace } from "./place";
import { request } from "./request";
import { Failure, queries } from "./session";

export type Action = "upload" | "download" | "sync";
type Arrival = { batches: number; bytes: number; at: number };

export type Package = Totals & {
  /** The batches that had arrived in an earlier run. */
  earlier?: number;
  /** The last few seconds' worth, for the rate. */
  arrivals: Arrival[];
};

export type Progress = {
  action: Action;
  plan: Plan;
  /** Rows looked at, by table. */
  checked: [string, number][];
  checking?: string;
  packages: Package[];
  applied?: number;
  adoption?: Compared[];
  note?: string;
  /** Present while it is under way. */
  cancel?: () => void;
  result?: Run;
  failure?: Failure;
};

type Link = { connected?: Connected; progress?: Progress; runs: number };

const RATE_WINDOW_MS = 5000;
const UNUSED: Link = { runs: 0 };
const useLinks = create<Record<string, Link>>(() => ({}));

const change = (scope: string, changed: (link: Link) => Partial<Link>) =>
  useLinks.setState((links) => {
    const link = links[scope] ?? UNUSED;
    return { [scope]: { ...link, ...changed(link) } };
  });

export function useLink<Part>(part: (link: Link) => Part) {
  const { scope } = useDomain();
  return useLinks((links) => part(links[scope] ?? UNUSED));
}

export const forgetLink = ({ scope }: Domain) => useLinks.setState({ [scope]: UNUSED });

export async function connect({ domain, scope }: Domain, server: string | null, signal: AbortSignal) {
  change(scope, () => ({ connected: undefined }));
  const connected = await request(domain, { command: "connect", with: { server } }, "connected", { signal });
  change(scope, () => ({ connected }));
}

function advance(progress: Progress, event: Event): Progress {
  switch (event.event) {
    case "step": {
      if (!event.content.checking) return { ...progress, applied: event.content.applying.rows };
      const { table, rows } = event.content.checking;
      return { ...progress, checking: table, checked: [...new Map(progress.checked).set(table, rows)] };
    }
    case "totals": {
      const packages = [...progress.packages, { ...event.content, arrivals: [] }];
      return { ...progress, packages, checking: undefined, applied: undefined, note: undefined };
    }
    case "arrived": {
      const current = progress.packages.at(-1);
      if (!current) return progress;
      const at = performance.now();
      // The last one stays however old it is, or a slow link would never show a rate.
      const recent = current.arrivals.filter(
        (it, index, all) => at - it.at < RATE_WINDOW_MS || index === all.length - 1,
      );
      const earlier = current.earlier ?? event.content.batches;
      const arrivals = [...recent, { ...event.content, at }];
      return { ...progress, packages: progress.packages.with(-1, { ...current, earlier, arrivals }) };
    }
    case "adoption":
      return { ...progress, adoption: event.content };
    case "note":
      return { ...progress, note: event.content };
    default:
      return progress;
  }
}

/** The tab that a run has news for. What asks for a decision comes first. */
function news(run: Run): LogTab | undefined {
  if (run.dry_run) return undefined;
  if (run.deletions.length > 0) return "deletions";
  if (run.errors.length > 0 || run.waiting_upstream > 0) return "errors";
  return run.outdated > 0 ? "outdated" : undefined;
}

export async function startRun({ domain, scope }: Domain, action: Action, plan: Plan) {
  const controller = new AbortController();
  const update = (changed: (progress: Progress) => Progress) =>
    change(scope, ({ progress }) => ({ progress: progress && changed(progress) }));
  change(scope, () => ({ progress: { action, plan, checked: [], packages: [], cancel: () => controller.abort() } }));
  try {
    const result = await request(domain, { command: action, with: plan }, "run", {
      signal: controller.signal,
      onEvents: (events) => update((progress) => events.reduce(advance, progress)),
    });
    update((progress) => ({ ...progress, cancel: undefined, result }));
    change(scope, ({ runs }) => ({ runs: runs + 1 }));
    void queries.resetQueries({ queryKey: [scope, "items"] });
    const logTab = news(result);
    if (logTab && usePlace.getState().screen === "sync") go("log", { logTab, domain });
  } catch (thrown) {
    const failure = Failure.of(thrown);
    update((progress) => ({ ...progress, cancel: undefined, failure }));
    if (failure.kind === "unreachable" || failure.kind === "refused") change(scope, () => ({ connected: undefined }));
  }
}
