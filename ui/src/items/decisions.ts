/** What Approve and Reject will do, in words. */

import type { Item } from "../bindings";
import { count } from "../words";
import { cellText } from "./values";

export type Decision = "approve" | "reject";
type Wording = { verb: string; effect: string };

const LONGEST_VALUE = 24;

/** `leeds's price, 4.20`, where one item has one column in question. */
function whose(items: Item[], side: "kept" | "other") {
  const item = items.length === 1 ? items[0] : undefined;
  const version = item?.[side];
  if (!item || !version) return `${count(items.length, side === "kept" ? "row" : "incoming edit")}`;
  const contested = Object.keys(item.other?.values ?? {}).filter(
    (it) => item.other?.values[it] !== item.kept?.values[it],
  );
  const column = contested.length === 1 ? contested[0] : undefined;
  if (column === undefined) return `${version.node}'s values`;
  const value = cellText(version.values[column]);
  return `${version.node}'s ${column}${value.length > LONGEST_VALUE ? "" : `, ${value}`}`;
}

function wordings(kind: string, items: Item[]): Record<Decision, Wording> {
  const rows = count(items.length, "row");
  switch (kind) {
    case "deletion":
      return {
        approve: {
          verb: `Delete ${rows}`,
          effect: "Only the checked rows are deleted here. A copy of each stays in the bin.",
        },
        reject: {
          verb: `Keep ${rows}`,
          effect: "The rows stay, with their parents and children, and go back to the nodes that deleted them.",
        },
      };
    case "conflict":
      return {
        approve: { verb: `Take ${whose(items, "other")}`, effect: "The incoming edit replaces the value here." },
        reject: { verb: `Keep ${whose(items, "kept")}`, effect: "The value here stays, and goes to the other nodes." },
      };
    case "key_collision":
      return {
        approve: {
          verb: `Settle ${count(items.length, "collision")}`,
          effect:
            "Rows that share a generated id are both kept, and that table's ids are translated from then on, which cannot be turned off. Under any other key, upstream's row stands.",
        },
        reject: {
          verb: `Leave ${rows} waiting`,
          effect: "Nothing is discarded. Change the key of one row to keep both.",
        },
      };
    case "difference":
      return {
        approve: {
          verb: "Let upstream's values stand",
          effect: "This settles every such row of the table, at all branches. Replaced values stay in the bin.",
        },
        reject: {
          verb: "Keep both rows",
          effect:
            "Such rows are each node's own, for the whole table and all branches. Their ids are translated from then on.",
        },
      };
    default:
      return {
        approve: { verb: `Try ${rows} again`, effect: "A row arrives if its cause is gone, and otherwise waits on." },
        reject: { verb: `Leave ${rows} waiting`, effect: "Nothing is discarded." },
      };
  }
}

export function spellOut(decision: Decision, items: Item[]) {
  const kinds = [...new Set(items.map((item) => item.kind))];
  const each = kinds.map(
    (kind) =>
      wordings(
        kind,
        items.filter((item) => item.kind === kind),
      )[decision],
  );
  const mixed = `${decision === "approve" ? "Approve" : "Reject"} ${count(items.length, "item")}`;
  return { verb: each.length === 1 && each[0] ? each[0].verb : mixed, effects: each.map((it) => it.effect) };
}
