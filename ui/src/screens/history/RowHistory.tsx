import { useQuery } from "@tanstack/react-query";
import { History, Search } from "lucide-react";
import { useState } from "react";
import { useDomain, useOverview, usePlace } from "../../api/place";
import { request } from "../../api/request";
import { useTables } from "../../api/tables";
import type { Explained, Table } from "../../bindings";
import { Button } from "../../components/Button";
import { SelectField, TextField } from "../../components/Field";
import { Form } from "../../components/Form";
import { Badge, Empty, Notice } from "../../components/Notice";
import { Loaded } from "../../components/Outcome";
import { Card, Page } from "../../components/Page";
import { advice, localTimes } from "../../words/messages";
import "./RowHistory.css";

type Row = { table: string; key: Record<string, string> };

const STATES = {
  living: ["good", "Exists"],
  tombstone: ["attention", "Deleted"],
  unknown: ["neutral", "Not known"],
  not_synced: ["attention", "Not synced"],
  table: ["neutral", "Whole table"],
} as const;

function Question({ tables, asked, onAsk }: { tables: Table[]; asked: Row | undefined; onAsk: (row: Row) => void }) {
  const [row, setRow] = useState(asked ?? { table: tables[0]?.name ?? "", key: {} });
  const [tried, setTried] = useState(false);
  const columns = tables.find((it) => it.name === row.table)?.key ?? Object.keys(row.key);
  const filled = columns.filter((column) => row.key[column]);
  const partial = filled.length > 0 && filled.length < columns.length;
  const submit = () => {
    setTried(true);
    if (!partial) onAsk({ table: row.table, key: Object.fromEntries(filled.map((it) => [it, row.key[it] ?? ""])) });
  };
  return (
    <Form onSubmit={submit}>
      <div className="columns">
        <SelectField
          label="Table"
          options={tables.map((it) => [it.name, it.name] as const)}
          value={row.table}
          onChange={(table) => setRow({ table, key: {} })}
        />
        {columns.map((column) => (
          <TextField
            key={column}
            label={column}
            value={row.key[column] ?? ""}
            error={tried && partial && !row.key[column] ? "Give every part of the key, or none." : undefined}
            onChange={(value) => setRow({ ...row, key: { ...row.key, [column]: value } })}
          />
        ))}
      </div>
      <div className="row">
        <Button type="submit" look="primary" icon={Search}>
          Explain
        </Button>
        <span className="muted small">Leave the key empty to ask about the table itself.</span>
      </div>
    </Form>
  );
}

function Sentences({ sentences }: { sentences: string[] }) {
  return (
    <ul className="sentences">
      {[...new Set(sentences)].map((sentence) => (
        <li key={sentence}>{localTimes(advice(sentence))}</li>
      ))}
    </ul>
  );
}

function Answer({ explained: { state, here, upstream, problem } }: { explained: Explained }) {
  const name = useOverview((overview) => overview.settings?.name);
  const [tone, word] = STATES[state];
  return (
    <>
      <div className="columns">
        <Card title={`Here, at ${name}`} actions={<Badge tone={tone}>{word}</Badge>}>
          <Sentences sentences={here} />
        </Card>
        {upstream && (
          <Card title="Upstream">
            <Sentences sentences={upstream} />
          </Card>
        )}
      </div>
      {problem && (
        <Notice tone="attention" title="Upstream could not be asked.">
          {advice(problem)}
        </Notice>
      )}
    </>
  );
}

export function RowHistory() {
  const { domain, scope } = useDomain();
  const asked = usePlace((place) => place.row);
  const tables = useTables();
  const explain = { table: asked?.table ?? "", key: Object.values(asked?.key ?? {}) };
  const query = useQuery({
    queryKey: [scope, "explain", explain],
    enabled: asked !== undefined,
    queryFn: ({ signal }) => request(domain, { command: "explain", with: explain }, "explained", { signal }),
  });
  const ask = (row: Row) =>
    JSON.stringify(row) === JSON.stringify(asked) ? query.refetch() : usePlace.setState({ row });
  return (
    <Page title="Row history" about="When and where a row last changed, and why it is or is not at a node.">
      <Card>
        <Loaded query={tables} doing="Reading the tables…">
          {({ tables }) => <Question key={JSON.stringify(asked)} tables={tables} asked={asked} onAsk={ask} />}
        </Loaded>
      </Card>
      {asked ? (
        <Loaded query={query} doing="Looking it up…">
          {(explained) => <Answer explained={explained} />}
        </Loaded>
      ) : (
        <Empty icon={History} title="Ask about a row">
          Choose a table and enter a key, or press Explain beside a row in the log, the review or the bin.
        </Empty>
      )}
    </Page>
  );
}
