import type { Domain } from "../../api/place";
import { given, save } from "../../api/request";
import { useTask } from "../../api/task";
import { Button } from "../../components/Button";
import { Checkbox, SelectField, TextField } from "../../components/Field";
import { Form, useFields } from "../../components/Form";
import { Problem } from "../../components/Outcome";
import { Card } from "../../components/Page";
import { DELETIONS, DELETIONS_HINT } from "../../words/rules";

export function DomainSettings({ domain }: { domain: Domain }) {
  const saved = { deletions: domain.deletions ?? "", bin_days: String(domain.bin_days ?? ""), live: domain.live };
  const fields = useFields<{ deletions: string; bin_days: string; live: boolean }>(saved);
  const task = useTask();
  const { deletions, bin_days, live } = fields.values;
  const edited = JSON.stringify({ deletions, bin_days: bin_days.trim(), live }) !== JSON.stringify(saved);
  const values = { deletions: given(deletions), bin_days: given(bin_days), ...(domain.headOffice ? {} : { live }) };
  return (
    <Card title={`Domain ${domain.domain}`}>
      <Form onSubmit={() => task.run(() => save(domain.domain, values), fields.blame())}>
        <div className="columns">
          <SelectField<string>
            label="Incoming deletions"
            hint={DELETIONS_HINT}
            options={DELETIONS}
            {...fields.bind("deletions")}
          />
          <TextField
            label="Days in the bin"
            inputMode="numeric"
            placeholder="90"
            hint="How long the bin and the log keep a value."
            {...fields.bind("bin_days")}
          />
        </div>
        {!domain.headOffice && (
          <Checkbox
            label="Sync every change while the server runs"
            value={live}
            onChange={(live) => fields.set({ live })}
          />
        )}
        <Problem failure={task.failure} />
        <div className="row">
          <Button type="submit" look="primary" busy={task.busy} disabled={!edited}>
            Save
          </Button>
          <span className="muted" role="status">
            {!edited && task.data !== undefined && "Saved."}
          </span>
        </div>
      </Form>
    </Card>
  );
}
