import { LoaderCircle, Lock, Undo2 } from "lucide-react";
import { go, type ScreenName, useDomain, useDomainStatus, useOverview, usePlace } from "../api/place";
import { useLink } from "../api/runs";
import { call, setOverview, setSession, useKnown } from "../api/session";
import { commands } from "../bindings";
import { Button, IconButton } from "../components/Button";
import { Select } from "../components/Field";
import { Logo } from "../components/Logo";
import { number } from "../words";
import { Finder } from "./Finder";
import type { Screen } from "./screens";

function DomainSwitcher() {
  const domains = useOverview((overview) => overview.settings?.domains) ?? [];
  const { domain } = useDomain();
  return (
    <Select
      aria-label="Domain"
      options={domains.map((it) => [it.domain, it.domain] as const)}
      value={domain}
      onChange={(domain) => usePlace.setState({ domain, table: undefined, row: undefined })}
    />
  );
}

function WaitingCount() {
  const waiting = useDomainStatus((status) => status?.waiting ?? 0);
  if (waiting === 0) return null;
  return (
    <span className="count" data-tone="attention">
      {number(waiting)}
      <span className="unseen"> waiting</span>
    </span>
  );
}

function Running() {
  const running = useLink((link) => link.progress?.cancel !== undefined);
  return running && <LoaderCircle className="spin" role="img" aria-label="running" />;
}

export function Sidebar({ screens, current }: { screens: Screen[]; current: ScreenName }) {
  const user = useKnown((known) => known.session?.user);
  const remote = useOverview((overview) => overview.remote);
  const name = useOverview(({ settings }) => (settings?.domains.length ? settings.name : undefined));
  const groups = [...new Set(screens.map((screen) => screen.group))];
  return (
    <aside className="sidebar" aria-label="Branchline">
      <div className="row brand">
        <Logo size={30} />
        <div className="grow">
          <strong>Branchline</strong>
          <div className="clip small muted">{remote === null ? name : `Managing ${remote}`}</div>
        </div>
      </div>
      {remote !== null && (
        <Button icon={Undo2} onClick={() => call(commands.manage(null, "")).then(setOverview)}>
          This machine
        </Button>
      )}
      {name !== undefined && <DomainSwitcher />}
      <nav aria-label="Screens">
        {groups.map((group) => (
          <ul key={group} aria-label={group}>
            {screens
              .filter((screen) => screen.group === group)
              .map(({ name, label, icon: Icon }) => (
                <li key={name}>
                  <button
                    type="button"
                    title={label}
                    aria-current={name === current ? "page" : undefined}
                    onClick={() => go(name)}
                  >
                    <Icon />
                    <span className="grow">{label}</span>
                    {name === "review" && <WaitingCount />}
                    {name === "sync" && <Running />}
                  </button>
                </li>
              ))}
          </ul>
        ))}
      </nav>
      <div className="row">
        <span className="grow clip muted">{user}</span>
        <Finder screens={screens} />
        <IconButton label="Lock" icon={Lock} onClick={() => call(commands.lock()).then(setSession)} />
      </div>
    </aside>
  );
}
