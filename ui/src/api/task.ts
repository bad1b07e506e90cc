import { useRef, useState } from "react";
import type { Event, Step } from "../bindings";
import { count } from "../words";
import type { Watch } from "./request";
import { Failure } from "./session";

type State<Data> = { busy: boolean; data?: Data; failure?: Failure; progress?: string };

export const stepWords = (step: Step) =>
  step.checking
    ? `Checking ${step.checking.table}: ${count(step.checking.rows, "row")}`
    : `Applied ${count(step.applying.rows, "row")}`;

function progressWords(event: Event) {
  if (event.event === "step") return stepWords(event.content);
  return event.event === "note" ? event.content : undefined;
}

/** Work that a person starts: whether it is busy, how far it has come, and how it ended. */
export function useTask<Data = unknown>() {
  const [state, setState] = useState<State<Data>>({ busy: false });
  const underWay = useRef<AbortController>(null);
  const onEvents = (events: Event[]) => {
    const progress = events.map(progressWords).findLast(Boolean);
    if (progress) setState({ busy: true, progress });
  };
  return {
    ...state,
    /** `onFailure` returns true if it has shown the failure itself, such as at a field. */
    async run(work: (watch: Required<Watch>) => Promise<Data>, onFailure?: (failure: Failure) => boolean) {
      if (underWay.current) return;
      underWay.current = new AbortController();
      setState({ busy: true });
      try {
        setState({ busy: false, data: await work({ signal: underWay.current.signal, onEvents }) });
      } catch (thrown) {
        const failure = Failure.of(thrown);
        setState(failure.kind === "cancelled" || onFailure?.(failure) ? { busy: false } : { busy: false, failure });
      } finally {
        underWay.current = null;
      }
    },
    cancel: () => underWay.current?.abort(),
    reset: () => setState((old) => (old.busy ? old : { busy: false })),
  };
}

export type Task<Data = unknown> = ReturnType<typeof useTask<Data>>;
