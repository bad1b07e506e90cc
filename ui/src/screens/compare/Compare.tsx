import { GitCompareArrows, Wrench } from "lucide-react";
import { useState } from "react";
import { useDomain } from "../../api/place";
import { request } from "../../api/request";
import { useTask } from "../../api/task";
import type { Verified } from "../../bindings";
import { Button } from "../../components/Button";
import { Confirm } from "../../components/Confirm";
import { Empty, Notice } from "../../components/Notice";
import { Working } from "../../components/Outcome";
import { Card, Page } from "../../components/Page";
import { Tabs } from "../../components/Tabs";
import { Counts } from "../../items/Counts";
import { count } from "../../words";
import { Differences } from "./Differences";

function Result({ verified }: { verified: Verified }) {
  const { tables, differences, repaired, waiting, upstream } = verified;
  const [tab, setTab] = useState<"rows" | "tables">("rows");
  const equal = count(
    tables.reduce((sum, it) => sum + it.equal, 0),
    "row",
  );
  const examples = tables.reduce((sum, it) => sum + it.examples.length, 0);
  const counts = (
    <Card>
      <Counts tables={tables} upstream={upstream} />
    </Card>
  );
  return (
    <>
      <Notice
        tone={differences > 0 ? "attention" : "good"}
        title={differences > 0 ? count(differences, "difference") : "No differences"}
      >
        {repaired > 0 && `Repaired ${count(repaired, "difference")}. `}
        Equal to {upstream}'s: {equal} in {count(tables.length, "table")}.
        {differences > 0 && " Changes that are not yet synced count as differences."}
        {differences > examples && " The first few of each table are listed."}
        {differences > 0 && waiting > 0 && ` Waiting for review, here or upstream: ${count(waiting, "row")}.`}
      </Notice>
      {differences === 0 ? (
        counts
      ) : (
        <Tabs
          label="Differences"
          value={tab}
          onChange={setTab}
          tabs={[
            { name: "rows", label: "Rows", content: <Differences verified={verified} /> },
            { name: "tables", label: "By table", content: counts },
          ]}
        />
      )}
    </>
  );
}

export function Compare() {
  const { domain } = useDomain();
  const task = useTask<Verified>();
  const [repairing, setRepairing] = useState(false);
  const verify = (repair: boolean) =>
    task.run((watch) => request(domain, { command: "verify", with: { repair, only: [] } }, "verified", watch));
  const found = task.data;
  const differs = found !== undefined && found.differences > 0;
  const actions = (
    <>
      <Button
        look={differs ? "plain" : "primary"}
        icon={GitCompareArrows}
        busy={task.busy}
        onClick={() => verify(false)}
      >
        Verify
      </Button>
      <Button look={differs ? "primary" : "plain"} icon={Wrench} disabled={!differs} onClick={() => setRepairing(true)}>
        Repair
      </Button>
    </>
  );
  return (
    <Page fill title="Compare" about="Checks this branch's real rows against the server's." actions={actions}>
      <Working task={task} doing="Comparing…" onRetry={() => verify(false)} />
      {found && <Result verified={found} />}
      {!found && !task.busy && (
        <div className="panel">
          <Empty icon={GitCompareArrows} title="Are both ends really equal?">
            Verify exchanges digests, not rows, so it is light on the link. It changes nothing.
          </Empty>
        </div>
      )}
      {repairing && found && (
        <Confirm
          title={`Repair ${count(found.differences, "difference")}?`}
          body={
            <>
              <p>
                Edits that are not yet sent stand. Otherwise {found.upstream}'s values do, and the values that they
                replace stay in the bin.
              </p>
              <Counts tables={found.tables.filter((it) => it.examples.length > 0)} upstream={found.upstream} />
            </>
          }
          verb={`Repair ${count(found.differences, "row")}`}
          act={async () => void verify(true)}
          onClose={() => setRepairing(false)}
        />
      )}
    </Page>
  );
}
