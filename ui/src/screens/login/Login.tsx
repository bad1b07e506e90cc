import { type ReactNode, useEffect, useState } from "react";
import { call, loadSession, setSession } from "../../api/session";
import { useTask } from "../../api/task";
import { commands, type Session } from "../../bindings";
import { Button } from "../../components/Button";
import { TextField } from "../../components/Field";
import { Form, required, useFields } from "../../components/Form";
import { Logo } from "../../components/Logo";
import { NewPassword, passwordErrors } from "../../components/NewPassword";
import { Problem } from "../../components/Outcome";
import { span } from "../../words";
import "./Login.css";

export function Gate({ title, about, children }: { title: string; about?: string; children: ReactNode }) {
  return (
    <main className="gate">
      <div className="card stack">
        <header className="stack tight">
          <Logo size={52} />
          <h1>{title}</h1>
          <p className="muted">{about}</p>
        </header>
        {children}
      </div>
    </main>
  );
}

function CreateAdministrator() {
  const fields = useFields({ user: "", password: "", repeated: "" });
  const task = useTask();
  const { user, password } = fields.values;
  const submit = () =>
    fields.check({ user: required(user, "Choose a user name."), ...passwordErrors(fields.values) }) &&
    task.run(() => call(commands.createAdministrator(user, password)).then(setSession), fields.blame());
  return (
    <Gate
      title="Welcome to Branchline"
      about="Create the administrator of this machine. Every start will ask for this login."
    >
      <Form onSubmit={submit}>
        <TextField label="User name" autoFocus {...fields.bind("user")} />
        <NewPassword label="Password" password={fields.bind("password")} repeated={fields.bind("repeated")} />
        <Problem failure={task.failure} />
        <Button type="submit" look="primary" busy={task.busy}>
          Create administrator
        </Button>
      </Form>
    </Gate>
  );
}

/** Seconds until Rust takes another try. */
function useWait(session: Session) {
  const [left, setLeft] = useState(0);
  useEffect(() => {
    const end = Date.now() + session.wait_seconds * 1000;
    const tick = () => setLeft(Math.max(0, Math.ceil((end - Date.now()) / 1000)));
    const timer = setInterval(tick, 250);
    tick();
    return () => clearInterval(timer);
  }, [session]);
  return left;
}

function LogIn({ session }: { session: Session }) {
  const fields = useFields({ user: "", password: "" });
  const task = useTask();
  const wait = useWait(session);
  const { user, password } = fields.values;
  const submit = async () => {
    if (
      !fields.check({
        user: required(user, "Enter your user name."),
        password: password ? undefined : "Enter your password.",
      })
    )
      return;
    await task.run(() => call(commands.logIn(user, password)), fields.blame());
    await loadSession();
  };
  return (
    <Gate title="Log in to Branchline" about="Enter the login of this machine's administrator.">
      <Form onSubmit={submit}>
        <TextField label="User name" autoFocus {...fields.bind("user")} />
        <TextField label="Password" type="password" {...fields.bind("password")} />
        <Problem failure={task.failure} />
        <Button type="submit" look="primary" busy={task.busy} disabled={wait > 0}>
          OK
        </Button>
        {wait > 0 && (
          <p className="muted" role="timer">
            You can try again in {span(wait)}.
          </p>
        )}
        <details className="small">
          <summary>Forgot the password?</summary>
          <p className="muted">
            The owner of this machine can run <code>branchline login reset</code>. The next start then creates a new
            administrator. No data or setting is lost.
          </p>
        </details>
      </Form>
    </Gate>
  );
}

export function Login({ session }: { session: Session }) {
  return session.state === "setup" ? <CreateAdministrator /> : <LogIn session={session} />;
}
