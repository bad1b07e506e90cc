import { useQuery } from "@tanstack/react-query";
import { UserPlus } from "lucide-react";
import { useState } from "react";
import { given, request } from "../../api/request";
import { useTask } from "../../api/task";
import type { Invited } from "../../bindings";
import { Button } from "../../components/Button";
import { Confirm } from "../../components/Confirm";
import { SelectField, TextField } from "../../components/Field";
import { required, useFields } from "../../components/Form";
import { FormDialog } from "../../components/FormDialog";
import { Badge } from "../../components/Notice";
import { Loaded } from "../../components/Outcome";
import { Card } from "../../components/Page";
import { ADDRESS_HINT, EXPIRIES, InvitedDialog } from "../../nodes/Invite";
import { title } from "../../words";

function Invite({ onClose }: { onClose: () => void }) {
  const fields = useFields({ name: "", address: "", expires: "1d" });
  const task = useTask<Invited>();
  const { name, address, expires } = fields.values;
  const invite = { name, address: given(address), expires };
  const submit = () =>
    fields.check({ name: required(name, "Name the administrator.") }) &&
    task.run(
      (watch) => request(null, { command: "admin_invite", with: invite }, "invited", watch),
      fields.blame({ node: "name", user: "name" }),
    );
  if (task.data) {
    return (
      <InvitedDialog invited={task.data} onClose={onClose}>
        On the other machine, open Remote, choose Add a server and paste this code. Whoever has it can manage this
        server.
      </InvitedDialog>
    );
  }
  return (
    <FormDialog title="Invite an administrator" verb="Invite" task={task} onSubmit={submit} onClose={onClose}>
      <TextField label="Name" {...fields.bind("name")} />
      <TextField label="Address to dial" hint={ADDRESS_HINT} {...fields.bind("address")} />
      <SelectField<string> label="Expires after" options={EXPIRIES} {...fields.bind("expires")} />
    </FormDialog>
  );
}

export function Administrators() {
  const query = useQuery({
    queryKey: ["administrators"],
    queryFn: () => request(null, { command: "admin_list" }, "administrators"),
  });
  const [open, setOpen] = useState<{ revoke: string } | "invite">();
  const close = () => {
    setOpen(undefined);
    void query.refetch();
  };
  const invite = (
    <Button icon={UserPlus} onClick={() => setOpen("invite")}>
      Invite an administrator
    </Button>
  );
  return (
    <Card title="Who may manage this server from elsewhere" actions={invite}>
      <Loaded query={query} doing="Reading…">
        {(administrators) =>
          administrators.length === 0 ? (
            <p className="muted">Nobody. It can only be managed at this machine.</p>
          ) : (
            <ul className="stack">
              {administrators.map(({ name, state }) => (
                <li key={name} className="row">
                  <strong className="grow clip">{name}</strong>
                  <Badge tone={state === "joined" ? "good" : "neutral"}>{title(state)}</Badge>
                  <Button onClick={() => setOpen({ revoke: name })}>Revoke</Button>
                </li>
              ))}
            </ul>
          )
        }
      </Loaded>
      {open === "invite" && <Invite onClose={close} />}
      {typeof open === "object" && (
        <Confirm
          danger
          title={`Revoke ${open.revoke}?`}
          body="They can no longer manage this server, from now on."
          verb={`Revoke ${open.revoke}`}
          act={() => request(null, { command: "admin_revoke", with: { name: open.revoke } }, "administrators")}
          onClose={close}
        />
      )}
    </Card>
  );
}
