import { Play, Power, Radio, Square } from "lucide-react";
import { useDomain, useOverview } from "../../api/place";
import { save } from "../../api/request";
import { useTask } from "../../api/task";
import { Button } from "../../components/Button";
import { TextField } from "../../components/Field";
import { Form, useFields } from "../../components/Form";
import { Emblem } from "../../components/Notice";
import { Problem } from "../../components/Outcome";
import { Card, Figures, Page } from "../../components/Page";
import { InviteButton } from "../../nodes/Invite";
import { toggleServer } from "../../nodes/ServerButton";
import { number } from "../../words";
import { joinAddress, portError, splitAddress } from "../../words/address";
import { Service } from "./Service";
import "./Server.css";

const STATES = {
  stopped: "Nothing syncs by itself until you start it.",
  app: "Inside this app. Close the window to keep it in the tray.",
  attached: "On its own, apart from this app. It goes on if you quit.",
  remote: "On another machine. It can only be stopped there.",
};

function Control({ listen }: { listen: string | null }) {
  const { domain } = useDomain();
  const server = useOverview((overview) => overview.server);
  const running = server !== "stopped";
  const address = listen === null ? undefined : splitAddress(listen);
  const fields = useFields<{ port: string | undefined }>({ port: undefined });
  const port = (running ? undefined : fields.values.port) ?? address?.port ?? "";
  const task = useTask();

  async function toggle() {
    if (address && port !== address.port) await save(domain, { listen: joinAddress(address.host, port) });
    await toggleServer(running);
  }

  return (
    <Form
      onSubmit={() =>
        fields.check({ port: address && portError(port) }) && task.run(toggle, fields.blame({ listen: "port" }))
      }
    >
      <div className="row server-state">
        <Emblem tone={running ? "good" : "neutral"} icon={running ? Radio : Power} />
        <div className="page-title" role="status">
          <h2>{running ? "Running" : "Stopped"}</h2>
          <p className="muted">{STATES[server]}</p>
        </div>
        <Button
          type="submit"
          look={running ? "plain" : "primary"}
          icon={running ? Square : Play}
          busy={task.busy}
          disabled={server === "remote"}
        >
          {running ? "Stop Server Service" : "Start Server Service"}
        </Button>
      </div>
      {address && (
        <div className="server-port">
          <TextField
            label="Port"
            inputMode="numeric"
            readOnly={running}
            hint={
              running
                ? `Listening on ${listen}. Stop the server to change it.`
                : "If you change it, each branch must dial the new one."
            }
            {...fields.bind("port")}
            value={port}
          />
        </div>
      )}
      <Problem failure={task.failure} />
    </Form>
  );
}

function Served() {
  const domains = useOverview((overview) => overview.status?.domains) ?? [];
  const running = useOverview((overview) => overview.server !== "stopped");
  const states = domains.flatMap((it) => it.nodes.map((node) => node.state));
  const among = (...wanted: string[]) => number(states.filter((state) => wanted.includes(state)).length);
  return (
    <Card
      title="Branches"
      about="Each branch joins with a code of its own."
      actions={<InviteButton look={running ? "primary" : "plain"} />}
    >
      <Figures
        figures={{
          Domains: number(domains.length),
          Joined: among("joined", "connected"),
          "Connected now": among("connected"),
          Invited: among("invited"),
        }}
      />
    </Card>
  );
}

export function Server() {
  const listen = useOverview((overview) => overview.settings?.listen ?? null);
  const remote = useOverview((overview) => overview.remote !== null);
  return (
    <Page
      title="Server"
      about={
        listen
          ? "While it runs, branches can dial in and sync."
          : "While it runs, this branch stays in step by itself, and redials a lost link."
      }
    >
      <Card>
        <Control listen={listen} />
      </Card>
      {listen && <Served />}
      {!remote && <Service />}
    </Page>
  );
}
