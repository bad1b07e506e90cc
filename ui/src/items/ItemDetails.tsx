import { History } from "lucide-react";
import type { ReactNode } from "react";
import { go } from "../api/place";
import type { Item, Version } from "../bindings";
import { Button } from "../components/Button";
import { time } from "../words";
import { advice } from "../words/messages";
import { SideBySide } from "./SideBySide";
import { keyStrings } from "./values";

/** What a list calls an item's two versions. */
export type Roles = readonly [kept: string, other: string];

const side = (version: Version | null, role: string) =>
  version && Object.keys(version.values).length > 0
    ? [{ name: role, note: `by ${version.node}, ${time(version.at)}`, values: version.values }]
    : [];

export function ItemDetails({ item, roles, actions }: { item: Item; roles: Roles; actions: ReactNode }) {
  const { table, key } = item;
  const sides = [...side(item.kept, roles[0]), ...side(item.other, roles[1])];
  return (
    <>
      <p>{advice(item.cause)}</p>
      {sides.length > 0 ? <SideBySide sides={sides} /> : <p className="muted">{time(item.at)}</p>}
      <div className="row">
        {actions}
        {table !== null && (
          <Button icon={History} onClick={() => go("history", { row: { table, key: keyStrings(key) } })}>
            Explain
          </Button>
        )}
      </div>
    </>
  );
}
