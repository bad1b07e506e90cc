/** A row's values as text. */

import type { Cell, Fields, Item } from "../bindings";
import { title } from "../words";

/** A line of a list shows less than this, and laying out more would slow the scrolling. */
const LONGEST_LINE = 240;

export const cellText = (cell: Cell | undefined) => (cell === null ? "NULL" : cell === "" ? '""' : String(cell));

export const keyText = (key: Fields) => Object.values(key).map(cellText).join(", ");

const pairs = (fields: Fields = {}, but: Fields = {}) =>
  Object.entries(fields).flatMap(([column, cell]) =>
    Object.hasOwn(but, column) ? [] : `${column}: ${cellText(cell)}`,
  );

export const rowName = ({ table, key, kind }: Item) => (table === null ? title(kind) : `${table} ${keyText(key)}`);

/** What is at stake: the values that wait, lost or were replaced, or else the row that would be deleted. */
export function valuesLine({ key, kept, other }: Item) {
  const theirs = pairs(other?.values, key);
  return (theirs.length > 0 ? theirs : pairs(kept?.values, key)).join(" · ").slice(0, LONGEST_LINE);
}

const haystacks = new WeakMap<Item, string>();

/** All of an item that a search looks at. It is made once. */
export function haystack(item: Item) {
  let text = haystacks.get(item);
  if (text === undefined) {
    const values = [...pairs(item.kept?.values), ...pairs(item.other?.values)];
    text = [rowName(item), item.kind, item.cause, ...values].join("\n").toLowerCase();
    haystacks.set(item, text);
  }
  return text;
}

/** Whether an item has every word of the search. */
export function searchFor(search: string) {
  const words = search.toLowerCase().split(/\s+/).filter(Boolean);
  return (item: Item) => words.every((word) => haystack(item).includes(word));
}

/** A key as `explain` and `compare` take it. */
export const keyStrings = (key: Fields) =>
  Object.fromEntries(Object.entries(key).map(([column, cell]) => [column, String(cell)]));
