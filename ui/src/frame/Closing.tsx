import { useEffect, useState } from "react";
import { call, useKnown } from "../api/session";
import { useTask } from "../api/task";
import { commands, events } from "../bindings";
import { Button } from "../components/Button";
import { Actions, Dialog } from "../components/Dialog";
import { Problem } from "../components/Outcome";

const CONSEQUENCES = {
  app: "The server runs inside this app. If you stop it, nothing syncs until you start it again.",
  attached: "The server runs on its own, and goes on if you only quit this app.",
  stopped: "The server is stopped. If you quit during a run, nothing is lost, and the transfer resumes at the next.",
  remote: "The remote server goes on in either case. Work that this app started there stops if you quit.",
};

/** Asks what closing the window should mean. */
export function Closing() {
  const [asked, setAsked] = useState(false);
  const server = useKnown((known) => known.overview?.server) ?? "stopped";
  const task = useTask();
  useEffect(() => {
    const listening = events.closeRequested.listen(() => setAsked(true));
    return () => void listening.then((stop) => stop());
  }, []);
  if (!asked) return null;
  const close = (how: "tray" | "quit" | "stop") => () =>
    task.run(() => call(commands.close(how)).then(() => setAsked(false)));
  return (
    <Dialog title="Stop, or stay in the tray?" onClose={() => setAsked(false)}>
      <div className="stack">
        <p>{CONSEQUENCES[server]}</p>
        <Problem failure={task.failure} />
        <Actions>
          <Button look="primary" onClick={close("tray")}>
            Stay in the tray
          </Button>
          {server !== "app" && <Button onClick={close("quit")}>Quit</Button>}
          {(server === "app" || server === "attached") && (
            <Button busy={task.busy} onClick={close("stop")}>
              Stop and quit
            </Button>
          )}
          <Button onClick={() => setAsked(false)}>Cancel</Button>
        </Actions>
      </div>
    </Dialog>
  );
}
