/** The node's API: the same requests that the command line makes. */

import { Channel } from "@tauri-apps/api/core";
import { type Command, commands, type Event, type Reply, type Setting } from "../bindings";
import { type Answer, call, Failure } from "./session";

export type Watch = { signal?: AbortSignal; onEvents?: (events: Event[]) => void };
type Content<Name extends Reply["reply"]> = Extract<Reply, { reply: Name; content: unknown }>["content"];

/** Starts anywhere, since requests outlive a reload of the page. */
let lastId = Math.floor(Math.random() * 2 ** 30);

/** Runs a command that reports as it works and can be cancelled. It ends after its last event. */
export async function watched<Data>(
  start: (id: number, channel: Channel<Event[]>) => Promise<Answer<Data>>,
  { signal, onEvents }: Watch,
) {
  const id = ++lastId;
  const channel = new Channel<Event[]>();
  const drained = new Promise<void>((done) => {
    channel.onmessage = (events) => (events.length === 0 ? done() : onEvents?.(events));
  });
  const cancel = () => void commands.cancel(id);
  signal?.addEventListener("abort", cancel);
  const finish = async () => {
    const answer = await start(id, channel);
    if (answer.status === "ok" || answer.error.kind !== "locked") await drained;
    return answer;
  };
  return call(finish()).finally(() => signal?.removeEventListener("abort", cancel));
}

export async function request<Name extends Reply["reply"]>(
  domain: string | null,
  command: Command,
  expected: Name,
  watch: Watch = {},
): Promise<Content<Name>> {
  const reply = await watched((id, channel) => commands.request(id, { domain, command }, channel), watch);
  if (reply.reply !== expected) throw Failure.of(`The server answered "${reply.reply}". Update it or this app.`);
  return (reply as { content: unknown }).content as Content<Name>;
}

type Values = Record<string, Setting | null>;

/** Writes to `branchline.toml`, for the domain or one of its tables. Null removes a key. */
export const save = (domain: string | null, values: Values, table: string | null = null) =>
  request(domain, { command: "set", with: { table, values } }, "settings");

/** An empty field means "not given". */
export const given = (text: string) => text.trim() || null;

/** `a, b` becomes `["a", "b"]`. */
export const listed = (text: string) => text.split(/[,\n]/).flatMap((part) => given(part) ?? []);
