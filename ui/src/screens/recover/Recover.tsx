import { LifeBuoy } from "lucide-react";
import { useId, useState } from "react";
import { useDomain, useOverview } from "../../api/place";
import { request } from "../../api/request";
import { useTask } from "../../api/task";
import type { Event, Recovered, RecoveredTable } from "../../bindings";
import { Button } from "../../components/Button";
import { CountTable } from "../../components/CountTable";
import { Notice } from "../../components/Notice";
import { Working } from "../../components/Outcome";
import { Card, Figures, Page } from "../../components/Page";
import { count, number } from "../../words";
import "./Recover.css";

type Found = { domain: string; tables: RecoveredTable[] };

function Findings({ found: { domain, tables }, done }: { found: Found; done: boolean }) {
  const sum = (kind: "new" | "modified" | "deleted") => tables.reduce((sum, it) => sum + it[kind], 0);
  const all = sum("new") + sum("modified") + sum("deleted");
  return (
    <>
      {done && (
        <Notice tone="good" title={all === 0 ? "Nothing was missed" : `Recovered ${count(all, "change")}`}>
          {all === 0 ? `Every row of ${domain} is as Branchline last saw it.` : "They travel with the next sync."}
        </Notice>
      )}
      <Card title={`Found in ${domain}`}>
        <Figures
          figures={{
            "New data": number(sum("new")),
            "Modified data": number(sum("modified")),
            "Deleted data": number(sum("deleted")),
          }}
        />
        {tables.length > 0 && (
          <CountTable
            titles={["New", "Modified", "Deleted"]}
            rows={tables.map((it) => [it.table, [it.new, it.modified, it.deleted]])}
          />
        )}
      </Card>
    </>
  );
}

export function Recover() {
  const group = useId();
  const domains = useOverview((overview) => overview.settings?.domains) ?? [];
  const current = useDomain().domain;
  const [chosen, setChosen] = useState<string>();
  const domain = domains.find((it) => it.domain === chosen)?.domain ?? current;
  const [found, setFound] = useState<Found>();
  const task = useTask<Recovered>();

  const recover = () =>
    task.run(async (watch) => {
      const tables = new Map<string, RecoveredTable>();
      const onEvents = (events: Event[]) => {
        watch.onEvents(events);
        for (const event of events) if (event.event === "found") tables.set(event.content.table, event.content);
        setFound({ domain, tables: [...tables.values()] });
      };
      setFound({ domain, tables: [] });
      const recovered = await request(domain, { command: "recover" }, "recovered", { ...watch, onEvents });
      setFound({ domain, tables: recovered.tables });
      return recovered;
    });

  return (
    <Page
      title="Recovery"
      about="Finds new, modified and deleted data that tracking missed, such as after a crash or an import."
    >
      <Card>
        <fieldset className="field" disabled={task.busy}>
          <legend>Domain to recover</legend>
          {domains.map((it) => (
            <label key={it.domain} className="domain-choice">
              <input type="radio" name={group} checked={it.domain === domain} onChange={() => setChosen(it.domain)} />
              <strong>{it.domain}</strong>
              <span className="grow clip muted">{it.database}</span>
            </label>
          ))}
        </fieldset>
        <div className="row">
          <Button look="primary" icon={LifeBuoy} busy={task.busy} onClick={recover}>
            Recover
          </Button>
          <span className="muted small">It needs no link, changes none of your rows, and is safe to run again.</span>
        </div>
      </Card>
      <Working task={task} doing="Recovering…" onRetry={recover} />
      {found && (task.busy || task.data) && <Findings found={found} done={!task.busy} />}
    </Page>
  );
}
