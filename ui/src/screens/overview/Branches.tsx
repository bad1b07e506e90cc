import { SearchX } from "lucide-react";
import { useMemo, useState } from "react";
import { usePlace } from "../../api/place";
import type { Band, DomainStatus, Lag } from "../../bindings";
import { SearchBox } from "../../components/Field";
import { type Column, Grid } from "../../components/Grid";
import { Empty } from "../../components/Notice";
import { Split } from "../../components/Split";
import { nodeState, StateBadge, urgency } from "../../nodes/states";
import { ago, number, title } from "../../words";
import { attributesText, type Branch, BranchDetails } from "./BranchDetails";
import { LagChart, lagTitle } from "./LagChart";
import { BANDS } from "./lag";

const names = new Intl.Collator("en", { numeric: true });
const keyOf = ({ domain, name }: { domain: string; name: string }) => `${domain}/${name}`;
const open = ({ domain, name }: Branch) => usePlace.setState({ node: { domain, name } });

/** One square for each branch. The list below it is its text form. */
function Squares({ branches }: { branches: Branch[] }) {
  return (
    <div
      className="squares"
      data-many={branches.length > 150}
      role="img"
      aria-label="Each branch's lag now, as listed below"
    >
      {branches.map((branch) => (
        <i key={keyOf(branch)} data-band={branch.band} title={branch.name} onPointerUp={() => open(branch)} />
      ))}
    </div>
  );
}

export function Branches({ domains, lags }: { domains: DomainStatus[]; lags: Map<string, Lag | undefined> }) {
  const [search, setSearch] = useState("");
  const [band, setBand] = useState<Band>();
  const wanted = usePlace((place) => place.node);
  // While the pointer is over the list, it keeps its order.
  const [held, setHeld] = useState<Map<string, number>>();
  const all = useMemo(() => {
    const branches = domains.flatMap(({ domain, nodes }) => nodes.map((node) => ({ ...node, domain })));
    const rank = (branch: Branch) => held?.get(keyOf(branch)) ?? urgency(branch);
    return branches.sort((a, b) => rank(a) - rank(b) || names.compare(a.name, b.name));
  }, [domains, held]);
  const found = all.filter((it) =>
    `${it.name} ${it.domain} ${attributesText(it)}`.toLowerCase().includes(search.trim().toLowerCase()),
  );
  const shown = found.filter((it) => band === undefined || it.band === band);
  const opened = wanted && all.find((it) => keyOf(it) === keyOf(wanted));

  const columns: Column<Branch>[] = [
    {
      title: "Branch",
      cell: (it) => (
        <>
          <div className="clip">{it.name}</div>
          <div className="clip small muted">
            {[domains.length > 1 && it.domain, attributesText(it)].filter(Boolean).join(" · ")}
          </div>
        </>
      ),
    },
    { title: "State", width: 150, cell: (it) => <StateBadge state={nodeState(it)} /> },
    { title: "Last sync", width: "16%", cell: (it) => (it.last_sync ? ago(it.last_sync) : "Never") },
    { title: "Backlog", width: "12%", numeric: true, cell: (it) => (it.backlog === null ? "–" : number(it.backlog)) },
    {
      title: lagTitle([...lags.values()]),
      width: "26%",
      cell: (it) => <LagChart lag={lags.get(it.domain)} node={it.name} height={20} />,
    },
  ];

  return (
    <div
      className="panel branches"
      onPointerEnter={() => setHeld(new Map(all.map((it) => [keyOf(it), urgency(it)])))}
      onPointerLeave={() => setHeld(undefined)}
    >
      <div className="stack tight toolbar">
        <div className="row">
          <SearchBox label="Search branches" value={search} onChange={setSearch} />
          <span className="grow" />
          {BANDS.map((it) => (
            <button
              key={it}
              type="button"
              className="band"
              aria-pressed={it === band}
              onClick={() => setBand(it === band ? undefined : it)}
            >
              <i data-band={it} />
              {title(it)} <strong>{number(found.filter((branch) => branch.band === it).length)}</strong>
            </button>
          ))}
        </div>
        <Squares branches={shown.filter((it) => it.band !== null)} />
      </div>
      <Split
        title={opened?.name}
        details={opened && <BranchDetails key={keyOf(opened)} branch={opened} />}
        onClose={() => usePlace.setState({ node: undefined })}
      >
        {shown.length === 0 ? (
          <Empty icon={SearchX} title="No branch matches">
            Change the search, or press the band again to show all.
          </Empty>
        ) : (
          <Grid
            label="Branches"
            rows={shown}
            columns={opened ? columns.slice(0, 2) : columns}
            rowHeight={44}
            keyOf={keyOf}
            opened={opened}
            onOpen={open}
          />
        )}
      </Split>
    </div>
  );
}
