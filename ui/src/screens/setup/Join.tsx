import { given, request } from "../../api/request";
import { useTask } from "../../api/task";
import { AddressFields, addressErrors } from "../../components/AddressFields";
import { SelectField, TextArea, TextField } from "../../components/Field";
import { required, useFields } from "../../components/Form";
import { Card } from "../../components/Page";
import { DatabaseForm, useDatabase } from "../../database/DatabaseForm";
import { useInvitation } from "../../nodes/invitation";
import { DEFAULT_PORT, joinAddress } from "../../words/address";
import { DELETIONS, DELETIONS_HINT } from "../../words/rules";
import { Enrolling, type Steps } from "./Enrolling";

export function Join({ onBack, onDone }: Steps) {
  const database = useDatabase();
  const fields = useFields({ code: "", host: "", port: DEFAULT_PORT, deletions: "", listen: "" });
  const invitation = useInvitation(fields);
  const task = useTask();
  const { code, host, port, deletions, listen } = fields.values;

  function submit() {
    const errors = {
      code: fields.errors.code ?? required(code, "Paste the code from head office."),
      ...addressErrors(fields.values),
    };
    if (![fields.check(errors), database.check()].every(Boolean)) return;
    const join = {
      code,
      database: database.url,
      server: joinAddress(host, port),
      listen: given(listen),
      deletions: given(deletions),
      keychain: true,
    };
    return task.run(
      (watch) => request(null, { command: "join", with: join }, "joined", watch).then(onDone),
      (failure) => database.blame(failure) || fields.blame({ server: "host" })(failure),
    );
  }

  return (
    <Enrolling
      title="Join head office"
      about="Joining creates the tables that are missing here. Rows move at the first sync."
      verb="Join"
      task={task}
      onSubmit={submit}
      onBack={onBack}
    >
      <Card>
        <TextArea
          label="Invitation code"
          rows={2}
          hint="Head office makes one with Invite. It fills in the server."
          {...invitation}
        />
        <AddressFields fields={fields} />
      </Card>
      <Card>
        <DatabaseForm database={database} mayCreate />
        <details>
          <summary>More</summary>
          <div className="columns">
            <SelectField
              label="Incoming deletions"
              hint={DELETIONS_HINT}
              options={DELETIONS}
              {...fields.bind("deletions")}
            />
            <TextField
              label="Relay port"
              hint="Only if further branches will dial this machine."
              {...fields.bind("listen")}
            />
          </div>
        </details>
      </Card>
    </Enrolling>
  );
}
