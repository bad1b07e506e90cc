import { useDomain } from "../../api/place";
import { connect } from "../../api/runs";
import { useTask } from "../../api/task";
import { AddressFields, addressErrors } from "../../components/AddressFields";
import { useFields } from "../../components/Form";
import { FormDialog } from "../../components/FormDialog";
import { joinAddress, splitAddress } from "../../words/address";

export function Connect({ onClose }: { onClose: () => void }) {
  const domain = useDomain();
  const fields = useFields(splitAddress(domain.upstream[0] ?? ""));
  const task = useTask();
  const { host, port } = fields.values;
  const submit = () =>
    fields.check(addressErrors(fields.values)) &&
    task.run(
      ({ signal }) => connect(domain, joinAddress(host, port), signal).then(onClose),
      fields.blame({ server: "host" }),
    );
  return (
    <FormDialog title="Connect to the server" verb="OK" task={task} onSubmit={submit} onClose={onClose}>
      <AddressFields fields={fields} hint="A name or an IP address. It is remembered once it works." />
    </FormDialog>
  );
}
