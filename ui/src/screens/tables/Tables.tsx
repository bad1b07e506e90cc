import { Table2 } from "lucide-react";
import { useState } from "react";
import { useDomain, usePlace } from "../../api/place";
import { useTables } from "../../api/tables";
import type { Table } from "../../bindings";
import { SearchBox } from "../../components/Field";
import { type Column, Grid } from "../../components/Grid";
import { Kept } from "../../components/Kept";
import { Empty } from "../../components/Notice";
import { Loaded } from "../../components/Outcome";
import { Page } from "../../components/Page";
import { Split } from "../../components/Split";
import { count } from "../../words";
import { CHOICES } from "./draft";
import { Rules } from "./Rules";
import "./Tables.css";

const words = (rule: "direction" | "conflicts", { rules }: Table) =>
  CHOICES[rule].options.find(([value]) => value === rules[rule])?.[1];

const COLUMNS: Column<Table>[] = [
  { title: "Table", cell: (table) => table.name },
  {
    title: "Direction",
    cell: (table) => (table.synced ? words("direction", table) : <span className="muted">Not synced</span>),
  },
  { title: "Conflicts", cell: (table) => words("conflicts", table) },
  { title: "Excluded", cell: ({ rules }) => rules.exclude_columns?.join(", ") || "–" },
  { title: "Counters", cell: ({ rules }) => rules.counters?.join(", ") || "–" },
];

function List({ tables }: { tables: Table[] }) {
  const [search, setSearch] = useState("");
  const name = usePlace((place) => place.table);

  const shown = tables.filter((it) => it.name.toLowerCase().includes(search.trim().toLowerCase()));
  const opened = tables.find((it) => it.name === name);
  if (tables.length === 0) {
    return (
      <Empty icon={Table2} title="No tables yet">
        A table syncs as soon as both ends have it.
      </Empty>
    );
  }
  const details = tables.map((table) => (
    <Kept key={table.name} shown={table === opened}>
      <Rules table={table} />
    </Kept>
  ));
  return (
    <>
      <div className="row toolbar">
        <SearchBox label="Search tables" value={search} onChange={setSearch} />
        <span className="muted">{count(shown.length, "table")}. Open one for its rules.</span>
      </div>
      <Split title={opened?.name} details={details} onClose={() => usePlace.setState({ table: undefined })}>
        <Grid
          label="Tables"
          rows={shown}
          columns={opened ? COLUMNS.slice(0, 2) : COLUMNS}
          rowHeight={36}
          keyOf={(table) => table.name}
          opened={opened}
          onOpen={(table) => usePlace.setState({ table: table.name })}
        />
      </Split>
    </>
  );
}

export function Tables() {
  const { headOffice } = useDomain();
  const query = useTables();
  const about = headOffice
    ? "All tables sync both ways unless a rule says otherwise. Rules reach each branch at its next contact."
    : "Head office sets the rules. Here you can only change how deletions and triggers are treated.";
  return (
    <Page fill title="Tables" about={about}>
      <div className="panel rules">
        <Loaded query={query} doing="Reading the tables…">
          {({ tables }) => <List tables={tables} />}
        </Loaded>
      </div>
    </Page>
  );
}
