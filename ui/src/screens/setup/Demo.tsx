import { ArrowLeft, Play } from "lucide-react";
import { useState } from "react";
import { watched } from "../../api/request";
import { useTask } from "../../api/task";
import { commands, type Event } from "../../bindings";
import { Button } from "../../components/Button";
import { Notice } from "../../components/Notice";
import { Working } from "../../components/Outcome";
import { Card, Page } from "../../components/Page";

export function Demo({ onBack }: { onBack: () => void }) {
  const [notes, setNotes] = useState<string[]>([]);
  const task = useTask();
  const onEvents = (events: Event[]) =>
    setNotes((old) => [...old, ...events.flatMap((it) => (it.event === "note" ? it.content : []))]);
  const run = () => {
    setNotes([]);
    return task.run(({ signal }) => watched(commands.demo, { signal, onEvents }));
  };
  return (
    <Page title="Demo" about="A head office and two branches sync in a temporary folder. One link is cut, and resumes.">
      <div className="row">
        <Button icon={ArrowLeft} disabled={task.busy} onClick={onBack}>
          Back
        </Button>
        <Button autoFocus look="primary" icon={Play} busy={task.busy} onClick={run}>
          Run
        </Button>
      </div>
      {notes.length > 0 && (
        <Card>
          <ol className="notes">
            {[...notes.entries()].map(([line, note]) => (
              <li key={line}>{note}</li>
            ))}
          </ol>
        </Card>
      )}
      <Working task={task} doing="Running…" onRetry={run} />
      {task.data !== undefined && <Notice tone="good">The demo has finished, and the three databases agree.</Notice>}
    </Page>
  );
}
