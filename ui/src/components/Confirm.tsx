import type { ReactNode } from "react";
import type { Watch } from "../api/request";
import { useTask } from "../api/task";
import { Button } from "./Button";
import { Actions, Dialog } from "./Dialog";
import { Working } from "./Outcome";

export type Question = {
  title: string;
  body: ReactNode;
  /** The button's words, which name the result. */
  verb: string;
  danger?: boolean;
  act: (watch: Watch) => Promise<unknown>;
};

/** Asks, then does the work in place. Cancel comes first and so has the focus: Enter alone changes nothing. */
export function Confirm({ title, body, verb, danger, act, onClose }: Question & { onClose: () => void }) {
  const task = useTask();
  return (
    <Dialog title={title} onClose={task.busy ? task.cancel : onClose}>
      <div className="stack">
        <div className="stack tight">{body}</div>
        <Working task={task} doing="Working…" />
        {!task.busy && (
          <Actions>
            <Button onClick={onClose}>Cancel</Button>
            <Button look={danger ? "danger" : "primary"} onClick={() => task.run((watch) => act(watch).then(onClose))}>
              {verb}
            </Button>
          </Actions>
        )}
      </div>
    </Dialog>
  );
}
