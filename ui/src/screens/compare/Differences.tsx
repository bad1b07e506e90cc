import { useQuery } from "@tanstack/react-query";
import { useMemo, useState } from "react";
import { useDomain, useOverview } from "../../api/place";
import { request } from "../../api/request";
import type { Example, Verified } from "../../bindings";
import { type Column, Grid } from "../../components/Grid";
import { Loaded } from "../../components/Outcome";
import { Split } from "../../components/Split";
import { SideBySide } from "../../items/SideBySide";
import { keyStrings, keyText } from "../../items/values";

type Difference = Example & { table: string; id: number };

function BothRows({ of: { table, key }, upstream }: { of: Difference; upstream: string }) {
  const { domain, scope } = useDomain();
  const name = useOverview((overview) => overview.settings?.name ?? "");
  const row = { table, key: Object.values(keyStrings(key)) };
  const query = useQuery({
    queryKey: [scope, "compare", row],
    gcTime: 0,
    queryFn: ({ signal }) => request(domain, { command: "compare", with: row }, "rows", { signal }),
  });
  return (
    <Loaded query={query} doing="Fetching both rows…">
      {(rows) => (
        <SideBySide
          sides={[
            { name, note: rows.here ? "Here" : "No such row", values: rows.here ?? {} },
            { name: upstream, note: rows.upstream ? "Upstream" : "No such row", values: rows.upstream ?? {} },
          ]}
        />
      )}
    </Loaded>
  );
}

export function Differences({ verified: { tables, upstream } }: { verified: Verified }) {
  const rows = useMemo(
    () =>
      tables
        .flatMap(({ table, examples }) => examples.map((it) => ({ ...it, table })))
        .map((it, id) => ({ ...it, id })),
    [tables],
  );
  const [opened, setOpened] = useState<Difference | undefined>(rows[0]);
  const words = { different: "Different", only_here: "Only here", only_upstream: `Only at ${upstream}` };
  const columns: Column<Difference>[] = [
    { title: "Table", cell: (it) => it.table },
    { title: "Key", cell: (it) => <span className="mono">{keyText(it.key)}</span> },
    { title: "Difference", cell: (it) => words[it.difference] },
  ];
  return (
    <div className="panel">
      <Split
        title={opened && `${opened.table} ${keyText(opened.key)}`}
        details={opened && <BothRows of={opened} upstream={upstream} />}
        onClose={() => setOpened(undefined)}
      >
        <Grid
          label="Rows that differ"
          rows={rows}
          columns={columns}
          rowHeight={36}
          keyOf={(it) => it.id}
          opened={opened}
          onOpen={setOpened}
        />
      </Split>
    </div>
  );
}
