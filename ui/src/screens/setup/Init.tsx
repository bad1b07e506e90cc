import { useOverview } from "../../api/place";
import { given, listed, request } from "../../api/request";
import { useTask } from "../../api/task";
import { TextField } from "../../components/Field";
import { useFields } from "../../components/Form";
import { Card } from "../../components/Page";
import { DatabaseForm, useDatabase } from "../../database/DatabaseForm";
import { DEFAULT_PORT, EVERY_INTERFACE, joinAddress, portError } from "../../words/address";
import { Enrolling, type Steps } from "./Enrolling";

export function Init({ onBack, onDone }: Steps) {
  // Every domain of a machine is served on one port.
  const listening = useOverview((overview) => Boolean(overview.settings?.listen));
  const first = useOverview((overview) => !overview.settings?.domains.length);
  const database = useDatabase();
  const fields = useFields({ domain: "", port: DEFAULT_PORT, host: EVERY_INTERFACE, exclude: "" });
  const task = useTask();
  const { domain, host, port, exclude } = fields.values;

  function submit() {
    if (![database.check(), fields.check({ port: portError(port) })].every(Boolean)) return;
    const listen = listening ? null : joinAddress(given(host) ?? EVERY_INTERFACE, port);
    const init = { database: database.url, listen, exclude: listed(exclude), keychain: true };
    return task.run(
      (watch) => request(given(domain), { command: "init", with: init }, "serving", watch).then(onDone),
      (failure) => database.blame(failure) || fields.blame({ listen: "host" })(failure),
    );
  }

  return (
    <Enrolling
      title="Serve a database"
      about="Head office holds the whole database, and branches dial in to it."
      verb="Init"
      task={task}
      onSubmit={submit}
      onBack={onBack}
    >
      <Card title="Database">
        <DatabaseForm database={database} />
      </Card>
      <Card>
        <div className="columns">
          <TextField
            label="Domain name"
            hint={first ? "Optional. By default, the database's name." : "It tells this database from the others here."}
            {...fields.bind("domain")}
          />
          {!listening && (
            <TextField
              label="Port"
              inputMode="numeric"
              hint="Branches must be able to reach it."
              {...fields.bind("port")}
            />
          )}
        </div>
        <details>
          <summary>More</summary>
          <div className="columns">
            <TextField label="Tables to leave out" hint="Separate names with commas." {...fields.bind("exclude")} />
            {!listening && (
              <TextField
                label="Listen on"
                hint={`${EVERY_INTERFACE} is every network of this machine.`}
                {...fields.bind("host")}
              />
            )}
          </div>
        </details>
      </Card>
    </Enrolling>
  );
}
