import { UserPlus } from "lucide-react";
import { useState } from "react";
import { useDomain, useOverview } from "../api/place";
import { given, listed, request } from "../api/request";
import { useTask } from "../api/task";
import type { Invited } from "../bindings";
import { Button } from "../components/Button";
import { Code } from "../components/Code";
import { Dialog } from "../components/Dialog";
import { Checkbox, SelectField, TextField } from "../components/Field";
import { required, useFields } from "../components/Form";
import { FormDialog } from "../components/FormDialog";
import { Notice } from "../components/Notice";
import { Problem } from "../components/Outcome";
import { ServerButton } from "./ServerButton";

export const EXPIRIES = [
  ["1h", "1 hour"],
  ["1d", "1 day"],
  ["3d", "3 days"],
  ["14d", "14 days"],
] as const;

export const ADDRESS_HINT =
  "Optional. By default, this machine's name and port. Write HOST:PORT if it is reached under another.";

export function InvitedDialog({
  invited,
  children,
  onClose,
}: {
  invited: Invited;
  children: string;
  onClose: () => void;
}) {
  const stopped = useOverview((overview) => overview.server === "stopped");
  const starting = useTask();
  return (
    <Dialog title={`Invitation for ${invited.node}`} onClose={onClose}>
      <div className="stack">
        <p>{children}</p>
        {stopped && (
          <Notice tone="attention" action={<ServerButton task={starting} />}>
            The code works only while the server runs.
          </Notice>
        )}
        <Problem failure={starting.failure} />
        <Code invited={invited} onClose={onClose} />
      </div>
    </Dialog>
  );
}

function InviteDialog({ onClose }: { onClose: () => void }) {
  const { domain } = useDomain();
  const fields = useFields({ node: "", address: "", expires: "3d", attributes: "", replace: false });
  const task = useTask<Invited>();
  const { node, address, expires, attributes, replace } = fields.values;
  const invite = { node, address: given(address), expires, attributes: listed(attributes), replace };
  const submit = () =>
    fields.check({ node: required(node, "Name the branch, such as Leeds.") }) &&
    task.run((watch) => request(domain, { command: "invite", with: invite }, "invited", watch), fields.blame());
  if (task.data) {
    return (
      <InvitedDialog invited={task.data} onClose={onClose}>
        At the branch, open Branchline, choose Join and paste this code.
      </InvitedDialog>
    );
  }
  return (
    <FormDialog title={`Invite a branch to ${domain}`} verb="Invite" task={task} onSubmit={submit} onClose={onClose}>
      <TextField label="Branch name" {...fields.bind("node")} />
      <TextField label="Address that the branch dials" hint={ADDRESS_HINT} {...fields.bind("address")} />
      <details>
        <summary>More</summary>
        <div className="stack">
          <div className="columns">
            <SelectField label="Expires after" options={EXPIRIES} {...fields.bind("expires")} />
            <TextField label="Attributes" hint="Such as region=north, size=small" {...fields.bind("attributes")} />
          </div>
          <Checkbox
            label="Replace the branch of this name, which is shut out at once"
            value={replace}
            onChange={(replace) => fields.set({ replace })}
          />
        </div>
      </details>
    </FormDialog>
  );
}

export function InviteButton({ look }: { look: "plain" | "primary" }) {
  const [open, setOpen] = useState(false);
  return (
    <>
      <Button look={look} icon={UserPlus} onClick={() => setOpen(true)}>
        Invite
      </Button>
      {open && <InviteDialog onClose={() => setOpen(false)} />}
    </>
  );
}
