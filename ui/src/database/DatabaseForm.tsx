import { FolderOpen, PlugZap } from "lucide-react";
import { request } from "../api/request";
import { call, Failure } from "../api/session";
import { useTask } from "../api/task";
import { commands, type Finding } from "../bindings";
import { Button } from "../components/Button";
import { Segments, TextField } from "../components/Field";
import { Findings } from "../components/Findings";
import { useFields } from "../components/Form";
import { Notice } from "../components/Notice";
import { Problem } from "../components/Outcome";
import { BLANK, type Database, databaseErrors, fromUrl, toUrl, USUAL_PORTS } from "./url";

const ENGINES = [
  ["sqlite", "SQLite"],
  ["postgres", "PostgreSQL"],
  ["mysql", "MySQL / MariaDB"],
] as const;

export function useDatabase(initial = BLANK) {
  const fields = useFields(initial);
  return {
    fields,
    url: toUrl(fields.values),
    check: () => fields.check(databaseErrors(fields.values)),
    /** A server's refusal may be about any of its fields, so it is shown below them all. */
    blame: (failure: Failure) => fields.values.engine === "sqlite" && fields.blame({ database: "path" })(failure),
  };
}

function Tested({ findings }: { findings: Finding[] }) {
  const blocked = findings.some((it) => it.severity === "problem");
  return (
    <>
      <Notice tone={blocked ? "bad" : "good"}>
        {blocked
          ? "Connected, but sync cannot work until these problems are put right."
          : "Connected. Sync can work here."}
      </Notice>
      {findings.length > 0 && <Findings findings={findings} />}
    </>
  );
}

type Props = { database: ReturnType<typeof useDatabase>; mayCreate?: boolean };

export function DatabaseForm({ database: { fields, url, check, blame }, mayCreate = false }: Props) {
  const test = useTask<Finding[]>();
  const { engine } = fields.values;
  const set = (changed: Partial<Database>) => {
    fields.set(changed);
    test.reset();
  };
  const bind = (name: Exclude<keyof Database, "engine">) => ({
    ...fields.bind(name),
    onChange: (text: string) => set({ [name]: text }),
  });
  const takeUrl = (text: string) => {
    const database = fromUrl(text);
    if (database) set(database);
    return database !== undefined;
  };
  const takesUrls = (name: "path" | "host") => ({
    ...bind(name),
    onBlur: () => takeUrl(fields.values[name]),
    onPaste: (event: React.ClipboardEvent) => takeUrl(event.clipboardData.getData("text")) && event.preventDefault(),
  });
  const pick = async (create: boolean) => {
    const path = await call(commands.pickDatabase(create));
    if (path !== null) set({ path });
  };
  const blameTest = (failure: Failure) =>
    blame(
      mayCreate
        ? new Failure({ ...failure, message: `${failure.message} A new file needs no test: Join creates it.` })
        : failure,
    );
  const doctor = { command: "doctor", with: { database: url } } as const;

  return (
    <>
      <Segments
        label="Engine"
        options={ENGINES}
        value={engine}
        onChange={(engine) => set({ engine, port: USUAL_PORTS[engine] })}
      />
      {engine === "sqlite" ? (
        <TextField
          label="Database file"
          hint={
            mayCreate
              ? "The application's file, or a new one for Join to create."
              : "The file that your application uses."
          }
          {...takesUrls("path")}
          beside={
            <>
              <Button icon={FolderOpen} onClick={() => pick(false)}>
                Browse…
              </Button>
              {mayCreate && <Button onClick={() => pick(true)}>New…</Button>}
            </>
          }
        />
      ) : (
        <div className="columns">
          <TextField label="Host" hint="Or paste a URL to fill in every field." {...takesUrls("host")} />
          <TextField label="Database port" inputMode="numeric" {...bind("port")} />
          <TextField label="Database name" {...bind("name")} />
          <TextField label="Database user" hint="No superuser is needed." {...bind("user")} />
          <TextField label="Database password" type="password" {...bind("password")} />
          <TextField label="Options" hint="Optional, as after ? in a URL." {...bind("options")} />
        </div>
      )}
      <div className="row">
        <Button
          icon={PlugZap}
          busy={test.busy}
          onClick={() => check() && test.run((watch) => request(null, doctor, "findings", watch), blameTest)}
        >
          Test
        </Button>
        {test.busy ? (
          <Button onClick={test.cancel}>Cancel</Button>
        ) : (
          <span className="muted small">Changes nothing.</span>
        )}
      </div>
      <Problem failure={test.failure} />
      {test.data && <Tested findings={test.data} />}
    </>
  );
}
