import { use, useState } from "react";
import { DomainContext } from "../../api/place";
import { call, setSession, useKnown } from "../../api/session";
import { useTask } from "../../api/task";
import { commands } from "../../bindings";
import { Button } from "../../components/Button";
import { Segments, SelectField, TextField } from "../../components/Field";
import { useFields } from "../../components/Form";
import { FormDialog } from "../../components/FormDialog";
import { NewPassword, passwordErrors } from "../../components/NewPassword";
import { Notice } from "../../components/Notice";
import { Card, Page } from "../../components/Page";
import { useTheme } from "../../styles/theme";
import { count } from "../../words";
import { DomainSettings } from "./DomainSettings";

const THEMES = [
  ["system", "System"],
  ["light", "Light"],
  ["dark", "Dark"],
] as const;
const IDLE_MINUTES = [1, 5, 15, 30, 60, 240];

function ChangePassword({ onChanged, onClose }: { onChanged: () => void; onClose: () => void }) {
  const fields = useFields({ old_password: "", password: "", repeated: "" });
  const task = useTask();
  const { old_password, password } = fields.values;
  const submit = () =>
    fields.check(passwordErrors(fields.values)) &&
    task.run(() => call(commands.changePassword(old_password, password)).then(onChanged), fields.blame());
  return (
    <FormDialog title="Change password" verb="OK" task={task} onSubmit={submit} onClose={onClose}>
      <TextField label="Current password" type="password" {...fields.bind("old_password")} />
      <NewPassword label="New password" password={fields.bind("password")} repeated={fields.bind("repeated")} />
    </FormDialog>
  );
}

function LoginSettings() {
  const minutes = useKnown((known) => known.session?.idle_minutes ?? 0);
  const [password, setPassword] = useState<"changing" | "changed">();
  const idle = useTask();
  const choices = [...new Set([...IDLE_MINUTES, minutes])].sort((a, b) => a - b);
  return (
    <Card
      title="Login"
      about="It guards this app on this machine."
      actions={<Button onClick={() => setPassword("changing")}>Change password</Button>}
    >
      {password === "changed" && <Notice tone="good">The password is changed.</Notice>}
      <div className="columns">
        <SelectField
          label="Lock when idle for"
          options={choices.map((it) => [String(it), count(it, "minute")] as const)}
          value={String(minutes)}
          error={idle.failure?.message}
          onChange={(chosen) => idle.run(() => call(commands.setIdleMinutes(Number(chosen))).then(setSession))}
        />
        <span />
      </div>
      {password === "changing" && (
        <ChangePassword onChanged={() => setPassword("changed")} onClose={() => setPassword(undefined)} />
      )}
    </Card>
  );
}

export function Settings() {
  const domain = use(DomainContext);
  const theme = useTheme((state) => state.theme);
  return (
    <Page title="Settings" about="How this app looks and locks, and how the chosen domain behaves here.">
      <Card>
        <Segments label="Theme" options={THEMES} value={theme} onChange={(theme) => useTheme.setState({ theme })} />
      </Card>
      <LoginSettings />
      {domain && <DomainSettings key={domain.scope} domain={domain} />}
    </Page>
  );
}
