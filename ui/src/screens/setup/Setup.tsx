import { Building2, ChevronRight, FlaskConical, Globe, type LucideIcon, Store } from "lucide-react";
import { useState } from "react";
import { go, useOverview } from "../../api/place";
import type { Enrolled } from "../../bindings";
import { Button } from "../../components/Button";
import { Findings } from "../../components/Findings";
import { Kept } from "../../components/Kept";
import { Emblem, Notice } from "../../components/Notice";
import { Card, Page } from "../../components/Page";
import { count } from "../../words";
import { Demo } from "./Demo";
import { Init } from "./Init";
import { Join } from "./Join";
import "./Setup.css";

type ChoiceProps = { icon: LucideIcon; title: string; about: string; onClick: () => void };

function Choice({ icon, title, about, onClick }: ChoiceProps) {
  return (
    <button type="button" className="card choice" onClick={onClick}>
      <Emblem tone="info" icon={icon} />
      <span className="grow">
        <strong>{title}</strong>
        <span className="muted">{about}</span>
      </span>
      <ChevronRight />
    </button>
  );
}

function Ready({ enrolled, joined, onDone }: { enrolled: Enrolled; joined: boolean; onDone: () => void }) {
  const { domain, node, tables, database, findings } = enrolled;
  const next = () => {
    onDone();
    go(joined ? "sync" : "server", { domain });
  };
  return (
    <Page
      title={`${domain} is ready`}
      about={joined ? "Next: connect, and sync for the first time." : "Next: start the server, and invite a branch."}
    >
      <Notice tone="good">
        {node} keeps {count(tables, "table")} of {database} in step.
      </Notice>
      {findings.length > 0 && (
        <Card title="Worth knowing" about="Doctor can check the database again at any time.">
          <Findings findings={findings} />
        </Card>
      )}
      <div>
        <Button autoFocus look="primary" onClick={next}>
          Continue
        </Button>
      </div>
    </Page>
  );
}

export function Setup() {
  const first = useOverview((overview) => !overview.settings?.domains.length);
  const [way, setWay] = useState<"init" | "join" | "demo">();
  const [enrolled, setEnrolled] = useState<Enrolled>();
  const back = () => {
    setWay(undefined);
    setEnrolled(undefined);
  };
  if (enrolled) return <Ready enrolled={enrolled} joined={way === "join"} onDone={back} />;
  return (
    <>
      {way === undefined && (
        <Page
          title={first ? "Set up this machine" : "Add a domain"}
          about="A domain is one database, kept in step between head office and its branches."
        >
          <div className="stack choices">
            <Choice
              icon={Building2}
              title="Init"
              about="This is head office. Serve its database, then invite branches."
              onClick={() => setWay("init")}
            />
            <Choice
              icon={Store}
              title="Join"
              about="This is a branch. Paste the invitation code from head office."
              onClick={() => setWay("join")}
            />
            <Choice
              icon={Globe}
              title="Manage a server"
              about="Head office runs on another machine, with no window."
              onClick={() => go("remote")}
            />
            <Choice
              icon={FlaskConical}
              title="Demo"
              about="Watch three sample databases sync. Nothing of yours is touched."
              onClick={() => setWay("demo")}
            />
          </div>
        </Page>
      )}
      <Kept shown={way === "init"}>
        <Init onBack={back} onDone={setEnrolled} />
      </Kept>
      <Kept shown={way === "join"}>
        <Join onBack={back} onDone={setEnrolled} />
      </Kept>
      {way === "demo" && <Demo onBack={back} />}
    </>
  );
}
