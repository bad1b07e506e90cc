import { useDeferredValue, useMemo, useState } from "react";
import { given } from "../api/request";
import type { Item } from "../bindings";
import { SearchBox, Select } from "../components/Field";
import { title } from "../words";
import { type Listing, useListing } from "./listing";
import { searchFor } from "./values";

const NONE: Item[] = [];
const PERIODS = [
  ["", "Any time"],
  ["1", "Last hour"],
  ["24", "Last day"],
  ["168", "Last week"],
] as const;

/** The items of a list that pass its search and filters, and the controls for those. */
export function useFilters(whole: Listing, kinds: string[]) {
  const [wanted, setWanted] = useState({ search: "", table: "", kind: "", hours: "" });
  const { search, table, kind, hours } = useDeferredValue(wanted);
  const tooLong = whole.query.data !== undefined && whole.query.data.total > whole.query.data.items.length;
  const filter = { search: given(search), table: table || null, since: hours ? `${hours}h` : null };
  const narrowed = useListing(
    whole.list,
    (kind ? [kind] : kinds).map((kind) => ({ ...filter, kind })),
    tooLong,
  );
  const listing = tooLong ? narrowed : whole;
  const items = listing.query.data?.items ?? NONE;
  const all = useMemo(() => items.filter((item) => kinds.includes(item.kind)), [items, kinds]);
  const tables = useMemo(() => [...new Set(all.flatMap((item) => item.table ?? []))].sort(), [all]);
  const shown = useMemo(() => {
    const [found, since] = [searchFor(search), Date.now() - Number(hours) * 3_600_000];
    const recent = (item: Item) => !hours || Date.parse(item.at) >= since;
    return all.filter((it) => (!table || it.table === table) && (!kind || it.kind === kind) && recent(it) && found(it));
  }, [all, search, table, kind, hours]);

  const bind = (name: keyof typeof wanted) => ({
    value: wanted[name],
    onChange: (value: string) => setWanted({ ...wanted, [name]: value }),
  });
  const named = [...new Set([...tables, table])].filter(Boolean).map((name) => [name, name] as const);
  const controls = (
    <>
      <SearchBox label="Search" {...bind("search")} />
      {named.length > 0 && <Select aria-label="Table" options={[["", "All tables"], ...named]} {...bind("table")} />}
      {kinds.length > 1 && (
        <Select
          aria-label="Kind"
          options={[["", "All kinds"], ...kinds.map((it) => [it, title(it)] as const)]}
          {...bind("kind")}
        />
      )}
      <Select aria-label="Period" options={PERIODS} {...bind("hours")} />
    </>
  );
  return {
    listing,
    all,
    shown,
    controls,
    filtering: Boolean(search || table || kind || hours),
    /** How many match but are not in the page. */
    unread: (listing.query.data?.total ?? 0) - items.length,
    clear: () => setWanted({ search: "", table: "", kind: "", hours: "" }),
  };
}
