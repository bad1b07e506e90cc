import { useQuery } from "@tanstack/react-query";
import { useState } from "react";
import { useOverview } from "../../api/place";
import { request } from "../../api/request";
import { useTask } from "../../api/task";
import type { ServiceAction, Startup } from "../../bindings";
import { Button } from "../../components/Button";
import { Segments } from "../../components/Field";
import { Badge } from "../../components/Notice";
import { Loaded, Problem } from "../../components/Outcome";
import { Card } from "../../components/Page";
import { toggleServer } from "../../nodes/ServerButton";

const STARTUPS = [
  ["automatic", "Automatic"],
  ["manual", "Manual"],
] as const;

const ask = (action: ServiceAction) =>
  request(null, { command: "service", with: { action, ask_for_rights: true } }, "service");

export function Service() {
  const server = useOverview((overview) => overview.server);
  const query = useQuery({ queryKey: ["service"], queryFn: () => ask("status") });
  const installed = query.data?.startup ?? null;
  const [chosen, setChosen] = useState<Startup>();
  const startup = chosen ?? installed ?? "automatic";
  const task = useTask();
  const act = (work: () => Promise<unknown>) => task.run(() => work().finally(query.refetch));

  async function install() {
    await ask(`install_${startup}`);
    if (server !== "app") return;
    // The service takes over from the server inside the app.
    await toggleServer(true);
    await toggleServer(false);
  }

  return (
    <Card
      title="System service"
      about="Runs with no window and nobody logged in. This app attaches to it."
      actions={
        query.data && <Badge tone={installed ? "good" : "neutral"}>{installed ? "Installed" : "Not installed"}</Badge>
      }
    >
      <Loaded query={query} doing="Asking the system…">
        {({ name, manager }) => (
          <>
            <Segments label="Startup" options={STARTUPS} value={startup} onChange={setChosen} />
            <Problem failure={task.failure} />
            <div className="row">
              <Button busy={task.busy} disabled={startup === installed} onClick={() => act(install)}>
                {installed ? "Change startup" : "Install as a service"}
              </Button>
              {installed && (
                <Button disabled={task.busy} onClick={() => act(() => ask("uninstall"))}>
                  Uninstall
                </Button>
              )}
              <p className="page-title muted small">
                {installed
                  ? `${manager} knows it as ${name}.`
                  : "Automatic starts it with the machine. Secrets move from your keychain to a file that only your account can read."}
              </p>
            </div>
          </>
        )}
      </Loaded>
    </Card>
  );
}
