import type { ReactNode } from "react";
import type { Task } from "../api/task";
import { Button } from "./Button";
import { Actions, Dialog } from "./Dialog";
import { Form } from "./Form";
import { Problem } from "./Outcome";

type Props = {
  title: string;
  verb: string;
  task: Pick<Task, "busy" | "failure" | "cancel">;
  onSubmit: () => unknown;
  onClose: () => void;
  children: ReactNode;
};

/** A form that stays open, with all that was typed, until its task has worked. Closing cancels the task. */
export function FormDialog({ title, verb, task, onSubmit, onClose, children }: Props) {
  const close = () => {
    task.cancel();
    onClose();
  };
  return (
    <Dialog title={title} onClose={close}>
      <Form onSubmit={onSubmit}>
        {children}
        <Problem failure={task.failure} />
        <Actions>
          <Button onClick={close}>Close</Button>
          <Button type="submit" look="primary" busy={task.busy}>
            {verb}
          </Button>
        </Actions>
      </Form>
    </Dialog>
  );
}
