import { useQuery } from "@tanstack/react-query";
import { Globe, Plus } from "lucide-react";
import { useState } from "react";
import { go, useOverview } from "../../api/place";
import { request } from "../../api/request";
import { call, setOverview } from "../../api/session";
import { useTask } from "../../api/task";
import { commands } from "../../bindings";
import { AddressFields, addressErrors } from "../../components/AddressFields";
import { Button } from "../../components/Button";
import { Confirm } from "../../components/Confirm";
import { TextArea, TextField } from "../../components/Field";
import { required, useFields } from "../../components/Form";
import { FormDialog } from "../../components/FormDialog";
import { NewPassword, passwordErrors } from "../../components/NewPassword";
import { Empty } from "../../components/Notice";
import { Loaded } from "../../components/Outcome";
import { Card } from "../../components/Page";
import { useInvitation } from "../../nodes/invitation";
import { DEFAULT_PORT, joinAddress } from "../../words/address";

function Add({ onClose }: { onClose: () => void }) {
  const fields = useFields({ code: "", host: "", port: DEFAULT_PORT, password: "", repeated: "" });
  const invitation = useInvitation(fields);
  const task = useTask();
  const { code, host, port, password } = fields.values;
  const add = { code, server: joinAddress(host, port), password, keychain: true };
  const submit = () =>
    fields.check({
      code: required(code, "Paste the administrator's code."),
      ...addressErrors(fields.values),
      ...passwordErrors(fields.values),
    }) &&
    task.run(
      (watch) => request(null, { command: "remote_add", with: add }, "remotes", watch).then(onClose),
      fields.blame({ server: "host" }),
    );
  return (
    <FormDialog title="Add a server" verb="Add" task={task} onSubmit={submit} onClose={onClose}>
      <TextArea label="Administrator's code" rows={3} hint="A branch's code gives no such right." {...invitation} />
      <AddressFields fields={fields} />
      <NewPassword
        label="Your new password there"
        password={fields.bind("password")}
        repeated={fields.bind("repeated")}
      />
    </FormDialog>
  );
}

function Manage({ name, onClose }: { name: string; onClose: () => void }) {
  const fields = useFields({ password: "" });
  const task = useTask();
  const submit = () =>
    task.run(async () => {
      setOverview(await call(commands.manage(name, fields.values.password)));
      onClose();
      go("overview");
    }, fields.blame());
  return (
    <FormDialog title={`Log in to ${name}`} verb="OK" task={task} onSubmit={submit} onClose={onClose}>
      <TextField
        label="Password"
        type="password"
        hint="The one that you chose when you added this server."
        {...fields.bind("password")}
      />
    </FormDialog>
  );
}

export function Servers() {
  const query = useQuery({
    queryKey: ["remotes"],
    queryFn: () => request(null, { command: "remote_list" }, "remotes"),
  });
  const managed = useOverview((overview) => overview.remote);
  const [open, setOpen] = useState<{ dialog: "add" } | { dialog: "manage" | "forget"; name: string }>();
  const close = () => {
    setOpen(undefined);
    void query.refetch();
  };
  const add = (
    <Button icon={Plus} onClick={() => setOpen({ dialog: "add" })}>
      Add a server
    </Button>
  );
  return (
    <Card title="Servers that you manage from here" actions={add}>
      <Loaded query={query} doing="Reading…">
        {(remotes) =>
          remotes.length === 0 ? (
            <Empty icon={Globe} title="No other server yet">
              On the server, make a code with <code>branchline admin invite NAME</code> or on this screen of its app.
              Then add it here.
            </Empty>
          ) : (
            <ul className="stack">
              {remotes.map(({ name, address, user }) => (
                <li key={name} className="row">
                  <div className="page-title">
                    <strong>{name}</strong>
                    <p className="muted">
                      {address}, as {user}
                    </p>
                  </div>
                  <Button disabled={name === managed} onClick={() => setOpen({ dialog: "forget", name })}>
                    Forget
                  </Button>
                  <Button disabled={name === managed} onClick={() => setOpen({ dialog: "manage", name })}>
                    Manage
                  </Button>
                </li>
              ))}
            </ul>
          )
        }
      </Loaded>
      {open?.dialog === "add" && <Add onClose={close} />}
      {open?.dialog === "manage" && <Manage name={open.name} onClose={close} />}
      {open?.dialog === "forget" && (
        <Confirm
          danger
          title={`Forget ${open.name}?`}
          body="The server goes on as it is. To manage it from here again, you will need a new code."
          verb={`Forget ${open.name}`}
          act={() => request(null, { command: "remote_forget", with: { name: open.name } }, "remotes")}
          onClose={close}
        />
      )}
    </Card>
  );
}
