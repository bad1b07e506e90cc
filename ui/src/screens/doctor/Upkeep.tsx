import { useState } from "react";
import { useDomain } from "../../api/place";
import { request } from "../../api/request";
import { forgetLink } from "../../api/runs";
import { queries } from "../../api/session";
import { useTask } from "../../api/task";
import { Button } from "../../components/Button";
import { Confirm } from "../../components/Confirm";
import { Checkbox } from "../../components/Field";
import { FormDialog } from "../../components/FormDialog";
import { Card } from "../../components/Page";
import { DatabaseForm, useDatabase } from "../../database/DatabaseForm";
import { BLANK, fromUrl } from "../../database/url";

function Reconnect({ onClose }: { onClose: () => void }) {
  const { domain, scope, database: url } = useDomain();
  const database = useDatabase(fromUrl(url) ?? { ...BLANK, path: url });
  const task = useTask();
  const submit = () =>
    database.check() &&
    task.run(async (watch) => {
      await request(domain, { command: "database", with: { url: database.url, keychain: true } }, "database", watch);
      void queries.invalidateQueries({ queryKey: [scope] });
      onClose();
    }, database.blame);
  return (
    <FormDialog title="The database's address or password" verb="Save" task={task} onSubmit={submit} onClose={onClose}>
      <DatabaseForm database={database} />
    </FormDialog>
  );
}

function Leave({ onClose }: { onClose: () => void }) {
  const domain = useDomain();
  const [force, setForce] = useState(false);
  return (
    <Confirm
      danger
      title={`Leave ${domain.domain}?`}
      body={
        <>
          <p>
            This removes Branchline's triggers and tables from {domain.database}, with the log and the bin, and the
            domain from this machine. Your own tables and rows stay.
            {domain.headOffice && " No branch can sync afterwards."}
          </p>
          <Checkbox label="Even if rows are unsent or wait for review" value={force} onChange={setForce} />
        </>
      }
      verb={`Leave ${domain.domain}`}
      act={async (watch) => {
        await request(domain.domain, { command: "leave", with: { force, database: null } }, "left", watch);
        forgetLink(domain);
      }}
      onClose={onClose}
    />
  );
}

export function Upkeep() {
  const { database } = useDomain();
  const [open, setOpen] = useState<"database" | "leave">();
  const close = () => setOpen(undefined);
  return (
    <Card title="Database" about={database}>
      <div className="row">
        <Button onClick={() => setOpen("database")}>Change address or password</Button>
        <Button onClick={() => setOpen("leave")}>Leave</Button>
      </div>
      {open === "database" && <Reconnect onClose={close} />}
      {open === "leave" && <Leave onClose={close} />}
    </Card>
  );
}
