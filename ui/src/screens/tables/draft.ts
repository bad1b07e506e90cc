/** A table's rules as the form holds them, and the words for their choices. */

import { listed } from "../../api/request";
import type { TableRules } from "../../bindings";

export const CHOICES = {
  direction: {
    label: "Direction",
    options: [
      ["both", "Both ways"],
      ["up", "Up to head office"],
      ["down", "Down to branches"],
      ["none", "Not synced"],
    ],
  },
  conflicts: {
    label: "Conflicts",
    options: [
      ["newest", "Newest edit wins"],
      ["upstream", "Upstream wins"],
      ["downstream", "Branch wins"],
      ["review", "Ask in the review"],
    ],
  },
  key_collisions: {
    label: "Key collisions",
    options: [
      ["review", "Ask in the review"],
      ["translate", "Keep both, translate ids"],
    ],
  },
  triggers: {
    label: "The application's triggers",
    options: [
      ["auto", "Run, unless the sender has them"],
      ["run", "Always run"],
      ["skip", "Skip"],
    ],
  },
  differences: {
    label: "Rows that differ at joining",
    options: [
      ["review", "Ask in the review"],
      ["upstream", "Upstream's stand"],
      ["own", "Each node's own"],
    ],
  },
  zero_dates: {
    label: "MySQL's zero dates",
    options: [
      ["hold", "Hold the row"],
      ["null", "Store NULL"],
    ],
  },
} as const;

export type Draft = Record<keyof typeof CHOICES | "deletions" | "key" | "references", string> &
  Record<"exclude_columns" | "counters", string[]>;

export function draftOf(rules: TableRules): Draft {
  // A rule may be left out of the file, but Rust always sends them all.
  const { deletions, key, references, ...rest } = rules as Required<TableRules>;
  const pairs = Object.entries(references).map(([column, table]) => `${column}=${table}`);
  return { ...rest, deletions: deletions ?? "", key: key.join(", "), references: pairs.join(", ") };
}

function stored(name: string, value: string | string[]) {
  if (value.length === 0) return null;
  if (typeof value !== "string") return value;
  if (name === "key") return listed(value);
  const pair = (text: string) => text.split("=").map((part) => part.trim());
  return name === "references" ? (Object.fromEntries(listed(value).map(pair)) as Record<string, string>) : value;
}

/** The rules that differ, as `set` takes them. */
export function changes(saved: Draft, draft: Draft) {
  const same = (name: keyof Draft) =>
    JSON.stringify(stored(name, saved[name])) === JSON.stringify(stored(name, draft[name]));
  const names = (Object.keys(saved) as (keyof Draft)[]).filter((name) => !same(name));
  return Object.fromEntries(names.map((name) => [name, stored(name, draft[name])]));
}
