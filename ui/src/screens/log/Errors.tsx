import { CircleCheck } from "lucide-react";
import { useMemo } from "react";
import { go } from "../../api/place";
import { useLink } from "../../api/runs";
import type { Item } from "../../bindings";
import { Button } from "../../components/Button";
import { Empty, Notice } from "../../components/Notice";
import { WHAT, WHEN } from "../../items/columns";
import { ItemList } from "../../items/ItemList";
import type { Listing } from "../../items/listing";
import { rowName } from "../../items/values";
import { count, number, title } from "../../words";

export const ERRORS = ["error"];
export const STUCK = ["held", "conflict", "key_collision", "difference"];

const GROUPS_SHOWN = 3;

/** Each with the first of its items and their number. */
function grouped(items: Item[], keyOf: (item: Item) => string) {
  const groups = new Map<string, { first: Item; size: number }>();
  for (const item of items) {
    const group = groups.get(keyOf(item)) ?? { first: item, size: 0 };
    groups.set(keyOf(item), group);
    group.size++;
  }
  return groups;
}

/** Rows that did not arrive here, by table, kind and column. */
function Stuck({ review }: { review: Listing }) {
  const items = review.query.data?.items;
  const groups = useMemo(() => {
    const stuck = (items ?? []).filter((item) => STUCK.includes(item.kind));
    return [...grouped(stuck, (it) => `${it.table} ${it.kind} ${it.column}`)];
  }, [items]);
  if (groups.length === 0) return null;
  return (
    <Notice tone="attention" title="Rows that wait here" action={<Button onClick={() => go("review")}>Review</Button>}>
      {groups.slice(0, GROUPS_SHOWN).map(([key, { first, size }]) => (
        <p key={key} className="clip">
          {first.table}, {count(size, "row")}. {title(first.kind)}: {first.cause}
        </p>
      ))}
      {groups.length > GROUPS_SHOWN && <p>Review lists the rest.</p>}
    </Notice>
  );
}

function HeldUpstream() {
  const run = useLink((link) => link.progress?.result);
  if (!run || run.waiting_upstream === 0) return null;
  return (
    <Notice
      tone="attention"
      title={`Waiting at ${run.upstream}, for its administrator: ${count(run.waiting_upstream, "row")}`}
    >
      {run.held_upstream.slice(0, GROUPS_SHOWN).map((item) => (
        <p key={item.id} className="clip">
          {rowName(item)}: {item.cause}
        </p>
      ))}
    </Notice>
  );
}

export function Errors({ log, review }: { log: Listing; review: Listing }) {
  const data = log.query.data;
  const { folded, groups } = useMemo(() => {
    const groups = grouped(data?.items.filter((item) => item.kind === "error") ?? [], (item) => item.cause);
    const items = [...groups.values()].map((group) => group.first);
    return { groups, folded: { items, total: items.length } };
  }, [data]);
  const times = {
    title: "Times",
    width: 70,
    numeric: true,
    cell: (item: Item) => number(groups.get(item.cause)?.size ?? 1),
  };
  return (
    <>
      <Stuck review={review} />
      <HeldUpstream />
      <ItemList
        label="Errors"
        listing={{ ...log, query: log.query.isSuccess ? { ...log.query, data: folded } : log.query }}
        kinds={ERRORS}
        roles={["Kept", "Gone"]}
        columns={[WHAT, times, WHEN]}
        empty={
          <Empty tone="good" icon={CircleCheck} title="No run has failed">
            A run that fails is logged here, with its cause and what to do.
          </Empty>
        }
      />
    </>
  );
}
