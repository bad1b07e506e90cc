import type { Compared } from "../bindings";
import { CountTable } from "../components/CountTable";

/** How each table's rows compare with upstream's. */
export function Counts({ tables, upstream }: { tables: Compared[]; upstream: string }) {
  return (
    <CountTable
      titles={["Equal", "Different", "Only here", `Only at ${upstream}`]}
      rows={tables.map((it) => [it.table, [it.equal, it.different, it.only_here, it.only_upstream]])}
    />
  );
}
