import { useDomain } from "../../api/place";
import { listed, save } from "../../api/request";
import { queries } from "../../api/session";
import { useTask } from "../../api/task";
import type { Table } from "../../bindings";
import { Button } from "../../components/Button";
import { Checkbox, SelectField, TextField } from "../../components/Field";
import { Form, useFields } from "../../components/Form";
import { Notice } from "../../components/Notice";
import { Problem } from "../../components/Outcome";
import { DELETIONS } from "../../words/rules";
import { CHOICES, changes, type Draft, draftOf } from "./draft";

type ColumnsProps = { table: Table; draft: Draft; disabled: boolean; set: (changed: Partial<Draft>) => void };

function Columns({ table: { columns, key }, draft, disabled, set }: ColumnsProps) {
  const box = (rule: "exclude_columns" | "counters", column: string, words: string) => (
    <td>
      <Checkbox
        label={<span className="unseen">{`${words} ${column}`}</span>}
        disabled={disabled || key.includes(column)}
        value={draft[rule].includes(column)}
        onChange={(on) => set({ [rule]: on ? [...draft[rule], column] : draft[rule].filter((it) => it !== column) })}
      />
    </td>
  );
  return (
    <table className="table rule-columns">
      <thead>
        <tr>
          <th scope="col">Column</th>
          <th scope="col">Exclude</th>
          <th scope="col">Counter</th>
        </tr>
      </thead>
      <tbody>
        {columns.map((column) => (
          <tr key={column}>
            <th scope="row">
              {column} {key.includes(column) && <span className="count">key</span>}
            </th>
            {box("exclude_columns", column, "Exclude")}
            {box("counters", column, "Counter")}
          </tr>
        ))}
      </tbody>
    </table>
  );
}

export function Rules({ table }: { table: Table }) {
  const { domain, scope, headOffice } = useDomain();
  const saved = draftOf(table.rules);
  // Only what was edited is held here, so that a rule which arrives meanwhile is neither hidden nor overwritten.
  const unedited = Object.fromEntries(Object.keys(saved).map((name) => [name, undefined]));
  const fields = useFields<Partial<Draft>>(unedited);
  const draft: Draft = {
    ...saved,
    ...Object.fromEntries(Object.entries(fields.values).filter(([, it]) => it !== undefined)),
  };
  const changed = changes(saved, draft);
  const edited = Object.keys(changed).length > 0;
  const task = useTask();

  const text = (name: Exclude<keyof Draft, "exclude_columns" | "counters">) => ({
    ...fields.bind(name),
    value: draft[name],
    disabled: !headOffice && name !== "deletions" && name !== "triggers",
  });
  const choice = (name: keyof typeof CHOICES) => <SelectField<string> {...CHOICES[name]} {...text(name)} />;
  const columnsError = fields.errors.exclude_columns ?? fields.errors.counters;

  function submit() {
    const malformed = listed(draft.references).some((it) => !it.includes("="));
    if (!fields.check({ references: malformed ? "Write each as column=table." : undefined })) return;
    return task.run(async () => {
      await save(domain, changed, table.name);
      await queries.invalidateQueries({ queryKey: [scope, "tables"] });
      fields.set(unedited);
      return true;
    }, fields.blame());
  }

  return (
    <Form onSubmit={submit}>
      <div className="columns">
        {choice("direction")}
        {choice("conflicts")}
        {choice("key_collisions")}
        <SelectField<string> label="Incoming deletions" options={DELETIONS} {...text("deletions")} />
      </div>
      {draft.key_collisions === "translate" && saved.key_collisions !== "translate" && (
        <Notice tone="attention">
          Once ids are translated, that cannot be turned off. Check the references under More first.
        </Notice>
      )}
      <div>
        <Columns table={table} draft={draft} disabled={!headOffice} set={fields.set} />
        <p className="muted small">An excluded column never travels. Changes to a counter, such as stock, add up.</p>
      </div>
      {columnsError && <Notice tone="bad">{columnsError}</Notice>}
      <details>
        <summary>More</summary>
        <div className="columns">
          {choice("triggers")}
          {choice("differences")}
          {choice("zero_dates")}
          <TextField label="Key columns" hint="Only for a table with no primary key." {...text("key")} />
          <TextField label="Undeclared references" hint="Such as customer_id=customers" {...text("references")} />
        </div>
      </details>
      <Problem failure={task.failure} />
      <div className="row rules-save">
        <Button type="submit" look="primary" busy={task.busy} disabled={!edited}>
          Save
        </Button>
        <span className="muted" role="status">
          {edited ? "Not saved yet." : task.data !== undefined && "Saved."}
        </span>
      </div>
    </Form>
  );
}
