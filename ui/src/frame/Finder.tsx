import { Command } from "cmdk";
import { type LucideIcon, Search, Store, Table2 } from "lucide-react";
import { useEffect, useState } from "react";
import { go, useOverview } from "../api/place";
import { useTables } from "../api/tables";
import { IconButton } from "../components/Button";
import { Dialog } from "../components/Dialog";
import type { Screen } from "./screens";
import "./Finder.css";

type Target = { id: string; label: string; icon: LucideIcon; open: () => void };
type Query = { search: string; onClose: () => void };

/** Of branches and tables, which may be thousands. */
const MOST_SHOWN = 8;

function Group({
  heading,
  targets,
  most,
  search,
  onClose,
}: Query & { heading: string; targets: Target[]; most?: number }) {
  const found = targets.filter((it) => it.label.toLowerCase().includes(search.trim().toLowerCase())).slice(0, most);
  if (found.length === 0) return null;
  return (
    <Command.Group heading={heading}>
      {found.map(({ id, label, icon: Icon, open }) => (
        <Command.Item
          key={id}
          value={`${heading} ${id}`}
          onSelect={() => {
            onClose();
            open();
          }}
        >
          <Icon />
          {label}
        </Command.Item>
      ))}
    </Command.Group>
  );
}

function InDomain(query: Query) {
  const domains = useOverview((overview) => overview.status?.domains) ?? [];
  const nodes = domains.flatMap(({ domain, nodes }) =>
    nodes.map(({ name }) => ({
      id: `${domain}/${name}`,
      label: name,
      icon: Store,
      open: () => go("overview", { node: { domain, name } }),
    })),
  );
  const tables = (useTables().data?.tables ?? []).map(({ name }) => ({
    id: name,
    label: name,
    icon: Table2,
    open: () => go("tables", { table: name }),
  }));
  return (
    <>
      <Group heading="Branches" targets={nodes} most={MOST_SHOWN} {...query} />
      <Group heading="Tables" targets={tables} most={MOST_SHOWN} {...query} />
    </>
  );
}

function FinderDialog({ screens, onClose }: { screens: Screen[]; onClose: () => void }) {
  const [search, setSearch] = useState("");
  const targets = screens.map(({ name, label, icon }) => ({ id: name, label, icon, open: () => go(name) }));
  const words = "Find a screen, branch or table";
  return (
    <Dialog title="Find" bare onClose={onClose}>
      <Command className="finder" label={words} shouldFilter={false} vimBindings={false} loop>
        <Command.Input placeholder={words} value={search} onValueChange={setSearch} />
        <Command.List label="Results">
          <Command.Empty>Nothing has that name.</Command.Empty>
          <Group heading="Screens" targets={targets} search={search} onClose={onClose} />
          {screens.some((it) => it.needs === "domain") && <InDomain search={search} onClose={onClose} />}
        </Command.List>
      </Command>
    </Dialog>
  );
}

export function Finder({ screens }: { screens: Screen[] }) {
  const [open, setOpen] = useState(false);
  useEffect(() => {
    const onKey = (event: KeyboardEvent) => {
      if (event.key !== "k" || !(event.ctrlKey || event.metaKey) || document.querySelector("dialog[open]")) return;
      event.preventDefault();
      setOpen(true);
    };
    addEventListener("keydown", onKey);
    return () => removeEventListener("keydown", onKey);
  }, []);
  return (
    <>
      <IconButton label="Find (Ctrl+K)" icon={Search} onClick={() => setOpen(true)} />
      {open && <FinderDialog screens={screens} onClose={() => setOpen(false)} />}
    </>
  );
}
