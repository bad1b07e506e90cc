import { useState } from "react";
import { listed, request } from "../../api/request";
import { useTask } from "../../api/task";
import type { Downstream } from "../../bindings";
import { Button } from "../../components/Button";
import { Confirm } from "../../components/Confirm";
import { TextField } from "../../components/Field";
import { Form, useFields } from "../../components/Form";
import { Problem } from "../../components/Outcome";
import { ago, count, time } from "../../words";

export type Branch = Downstream & { domain: string };

export const attributesText = ({ attributes }: Downstream) =>
  Object.entries(attributes)
    .map(([name, value]) => `${name}=${value}`)
    .join(", ");

export function BranchDetails({ branch }: { branch: Branch }) {
  const { domain, name: node, state, last_contact, last_sync, behind_since, backlog, version, split_from } = branch;
  const fields = useFields({ attributes: attributesText(branch) });
  const task = useTask();
  const [revoking, setRevoking] = useState(false);
  const facts = {
    Contact: state === "connected" ? "Connected now" : last_contact ? ago(last_contact) : "Never",
    "Last sync": last_sync && ago(last_sync),
    Backlog: backlog && behind_since && `Up to ${count(backlog, "row")}, since ${time(behind_since)}`,
    Version: version,
    "Copy of": split_from,
  };

  function set() {
    const kept = listed(fields.values.attributes);
    // An empty value removes an attribute.
    const dropped = Object.keys(branch.attributes).filter((name) => !kept.some((it) => it.startsWith(`${name}=`)));
    const attributes = [...dropped.map((name) => `${name}=`), ...kept];
    return task.run(() => request(domain, { command: "node_set", with: { node, attributes } }, "node"), fields.blame());
  }

  return (
    <>
      <dl className="facts">
        {Object.entries(facts)
          .filter(([, fact]) => fact)
          .map(([label, fact]) => (
            <div key={label}>
              <dt>{label}</dt>
              <dd>{fact}</dd>
            </div>
          ))}
      </dl>
      {state !== "revoked" && (
        <Form onSubmit={set}>
          <TextField
            label="Attributes"
            hint={task.data ? "Saved." : "Labels to search by, such as region=north, size=small"}
            {...fields.bind("attributes")}
            beside={
              <Button type="submit" busy={task.busy}>
                Set
              </Button>
            }
          />
          <Problem failure={task.failure} />
          <div>
            <Button onClick={() => setRevoking(true)}>Revoke</Button>
          </div>
        </Form>
      )}
      {revoking && (
        <Confirm
          danger
          title={`Revoke ${node}?`}
          body={`It is shut out of ${domain} at once, with every node that was copied from it. It keeps its data, and needs a new invitation to return.`}
          verb={`Revoke ${node}`}
          act={() => request(domain, { command: "node_revoke", with: { node } }, "node")}
          onClose={() => setRevoking(false)}
        />
      )}
    </>
  );
}
