import { ArrowLeft } from "lucide-react";
import type { ReactNode } from "react";
import type { Task } from "../../api/task";
import type { Enrolled } from "../../bindings";
import { Button } from "../../components/Button";
import { Form } from "../../components/Form";
import { Working } from "../../components/Outcome";
import { Page } from "../../components/Page";

export type Steps = { onBack: () => void; onDone: (enrolled: Enrolled) => void };

type Props = {
  title: string;
  about: string;
  verb: string;
  task: Task;
  onSubmit: () => unknown;
  onBack: () => void;
  children: ReactNode;
};

/** The page around the Init and Join forms. */
export function Enrolling({ title, about, verb, task, onSubmit, onBack, children }: Props) {
  return (
    <Page title={title} about={about}>
      <Form onSubmit={onSubmit}>
        {children}
        <div className="stack enrolling">
          <Working task={task} doing="Preparing the database…" />{" "}
          <div className="row">
            <Button icon={ArrowLeft} disabled={task.busy} onClick={onBack}>
              Back
            </Button>
            <p className="grow muted small">
              {verb} adds Branchline's own tables and triggers. Your tables get no new columns, and Leave removes it
              all.
            </p>
            <Button type="submit" look="primary" busy={task.busy}>
              {verb}
            </Button>
          </div>
        </div>
      </Form>
    </Page>
  );
}
