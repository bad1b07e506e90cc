/** How a domain or a branch stands, as a word and a shape. */

import {
  Ban,
  CircleDashed,
  CircleX,
  Clock,
  Hourglass,
  Inbox,
  type LucideIcon,
  Mail,
  MailX,
  RefreshCw,
  Unplug,
} from "lucide-react";
import type { DomainStatus, Downstream } from "../bindings";
import { Badge, type Tone } from "../components/Notice";

export type State = { word: string; tone: Tone; icon?: LucideIcon };

/** Worst first. */
const NODE_STATES = {
  silent: { word: "Silent", tone: "attention", icon: Unplug },
  days: { word: "Days behind", tone: "attention", icon: Hourglass },
  hours: { word: "Hours behind", tone: "attention", icon: Clock },
  expired: { word: "Code expired", tone: "neutral", icon: MailX },
  minutes: { word: "Catching up", tone: "info", icon: RefreshCw },
  joined: { word: "Not synced yet", tone: "neutral", icon: CircleDashed },
  invited: { word: "Invited", tone: "neutral", icon: Mail },
  level: { word: "Level", tone: "good" },
  revoked: { word: "Revoked", tone: "neutral", icon: Ban },
} satisfies Record<string, State>;

const ORDER = Object.keys(NODE_STATES);

function standing({ band, state, last_sync }: Downstream) {
  if (band !== null && last_sync !== null) return band;
  return state === "connected" ? "joined" : state;
}

export const nodeState = (node: Downstream): State => NODE_STATES[standing(node)];
export const urgency = (node: Downstream) => ORDER.indexOf(standing(node));
export const needsYou = (node: Downstream) => nodeState(node).tone === "attention";

export function domainState({ problem, problem_kind, waiting, upstream, band, nodes, last_run }: DomainStatus): State {
  if (problem !== null) {
    return problem_kind === "unreachable"
      ? { word: "Offline", tone: "attention", icon: Unplug }
      : { word: "Failed", tone: "bad", icon: CircleX };
  }
  if (waiting > 0) return { word: "Needs review", tone: "attention", icon: Inbox };
  if (upstream.length > 0) return last_run === null || band === null ? NODE_STATES.joined : NODE_STATES[band];
  const worst = nodes.filter((node) => node.band !== null).sort((a, b) => urgency(a) - urgency(b))[0];
  return worst ? nodeState(worst) : { word: "No branches", tone: "neutral", icon: CircleDashed };
}

export function StateBadge({ state: { word, tone, icon } }: { state: State }) {
  return (
    <Badge tone={tone} icon={icon}>
      {word}
    </Badge>
  );
}
