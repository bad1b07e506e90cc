import type { UseQueryResult } from "@tanstack/react-query";
import type { ReactNode } from "react";
import type { Failure } from "../api/session";
import type { Task } from "../api/task";
import { Button } from "./Button";
import { Busy, Notice } from "./Notice";

export function Problem({ failure, onRetry }: { failure: Failure | undefined; onRetry?: (() => unknown) | undefined }) {
  if (!failure) return null;
  return (
    <Notice
      tone="bad"
      title={failure.kind === "refused" ? "The server refused" : undefined}
      action={onRetry && <Button onClick={onRetry}>Retry</Button>}
    >
      {failure.message}
    </Notice>
  );
}

type WorkingProps = {
  task: Pick<Task, "busy" | "progress" | "failure" | "cancel">;
  doing: string;
  onRetry?: () => unknown;
};

/** A long task's counts and Cancel while it is busy, and its failure afterwards. */
export function Working({ task, doing, onRetry }: WorkingProps) {
  if (!task.busy) return <Problem failure={task.failure} onRetry={onRetry} />;
  return (
    <Busy action={<Button onClick={task.cancel}>Cancel</Button>}>
      <span role="status">{doing}</span> {task.progress}
    </Busy>
  );
}

type LoadedProps<Data> = { query: UseQueryResult<Data>; doing: ReactNode; children: (data: Data) => ReactNode };

export function Loaded<Data>({ query, doing, children }: LoadedProps<Data>) {
  if (query.isError && !query.isFetching) return <Problem failure={query.error} onRetry={() => query.refetch()} />;
  return query.data === undefined ? <Busy>{doing}</Busy> : children(query.data);
}
