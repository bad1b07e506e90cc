/** What Rust says of the login and of this node. It tells of every change, so nothing here polls. */

import { QueryClient } from "@tanstack/react-query";
import { create } from "zustand";
import { commands, events, type Error as Fault, type Overview, type Session } from "../bindings";

import { advice } from "../words/messages";

type Known = { session?: Session; overview?: Overview; failure?: Failure };

export const useKnown = create<Known>(() => ({}));

export const queries = new QueryClient({
  defaultOptions: { queries: { retry: false, networkMode: "always", refetchOnWindowFocus: false, gcTime: 30_000 } },
});

/** Screens branch on `kind` and `field`, never on the message. */
export class Failure extends Error {
  readonly kind: Fault["kind"];
  readonly field: string | null;

  constructor({ kind, message, field }: Fault) {
    super(advice(message));
    this.kind = kind;
    this.field = field;
  }

  static of(thrown: unknown) {
    return thrown instanceof Failure ? thrown : new Failure({ kind: "failed", message: String(thrown), field: null });
  }
}

declare module "@tanstack/react-query" {
  interface Register {
    defaultError: Failure;
  }
}

export type Answer<Data> = { status: "ok"; data: Data } | { status: "error"; error: Fault };

/** A command's data, or its failure thrown. */
export async function call<Data>(command: Promise<Answer<Data>>): Promise<Data> {
  const answer = await command.catch((thrown) => Promise.reject(Failure.of(thrown)));
  if (answer.status === "ok") return answer.data;
  if (answer.error.kind === "locked") void loadSession();
  throw new Failure(answer.error);
}

export const setOverview = (overview: Overview) => useKnown.setState({ overview });

export async function setSession(session: Session) {
  if (session.state === "open") setOverview(await call(commands.overview()));
  else queries.removeQueries();
  useKnown.setState({ session, failure: undefined });
}

export async function loadSession() {
  try {
    await setSession(await call(commands.session()));
  } catch (thrown) {
    useKnown.setState({ failure: Failure.of(thrown) });
  }
}

/** The idle lock counts in minutes, so it need not hear of every key. */
const TOUCH_EVERY_MS = 10_000;

export function followSession() {
  void events.sessionChanged.listen(({ payload }) => setSession(payload));
  void events.overviewChanged.listen(({ payload }) => setOverview(payload));
  void loadSession();
  let touched = 0;
  const touch = () => {
    if (useKnown.getState().session?.state !== "open" || Date.now() - touched < TOUCH_EVERY_MS) return;
    touched = Date.now();
    void commands.touch();
  };
  for (const activity of ["keydown", "pointerdown", "wheel"]) addEventListener(activity, touch, { passive: true });
}
