import { CircleCheck } from "lucide-react";
import { useEffect, useState } from "react";
import { useDomain, useDomainStatus } from "../api/place";
import { request } from "../api/request";
import type { Decided, Item } from "../bindings";
import { Button } from "../components/Button";
import { Confirm, type Question } from "../components/Confirm";
import { Empty, Notice } from "../components/Notice";
import { count, number } from "../words";
import { type Decision, spellOut } from "./decisions";
import { ItemList } from "./ItemList";
import { EVERYTHING, type Listing, reloadItems } from "./listing";

export const WAITING = {
  deletions: {
    label: "Deletions",
    kinds: ["deletion"],
    empty: "A row that another node deletes waits here, and stays in your database until you approve.",
  },
  conflicts: {
    label: "Conflicts",
    kinds: ["conflict", "key_collision", "difference"],
    empty: "When two nodes disagree about a row and no rule decides, both versions wait here.",
  },
  held: {
    label: "Held rows",
    kinds: ["held"],
    empty: "A row that this database refuses waits here with its cause, while the others go on.",
  },
};

function Result({ settled, dependents, unsettled, rules }: Decided) {
  return (
    <Notice tone={unsettled > 0 ? "attention" : "good"}>
      Settled {count(settled, "item")}
      {dependents > 0 && `, and ${number(dependents)} more that depended on them`}.
      {unsettled > 0 && ` Still waiting: ${number(unsettled)}, each with its cause below.`}
      {rules.map(({ table, key, value }) => ` ${table} now has ${key} = ${value}.`)}
    </Notice>
  );
}

/** Offers to read the list again when it is out of date. An empty one has nothing to hold still, and just reloads. */
function Newer({ listing: { query } }: { listing: Listing }) {
  const waiting = useDomainStatus((status) => status?.waiting ?? 0);
  const { refetch, data } = query;
  const more = data && !query.isFetching ? waiting - data.total : 0;
  const missedAll = data?.total === 0 ? waiting : 0;
  useEffect(() => {
    if (missedAll > 0) void refetch();
  }, [missedAll, refetch]);
  if (more <= 0 || missedAll > 0) return null;
  return (
    <Notice tone="info" action={<Button onClick={() => refetch()}>Show</Button>}>
      {count(more, "more item")} came in since this list was read.
    </Notice>
  );
}

/** One part of the review. A decision names its items by id, so it never takes in one that was not checked. */
export function Waiting({ listing, part }: { listing: Listing; part: keyof typeof WAITING }) {
  const { domain, scope } = useDomain();
  const { label, kinds, empty } = WAITING[part];
  const [question, setQuestion] = useState<Question>();
  const [result, setResult] = useState<Decided>();

  function ask(decision: Decision, items: Item[]) {
    const { verb, effects } = spellOut(decision, items);
    const choice = { ids: items.map((item) => item.id), filter: EVERYTHING, exact: true };
    setQuestion({
      title: `${verb}?`,
      body: effects.map((effect) => <p key={effect}>{effect}</p>),
      verb,
      danger: decision === "approve" && part === "deletions",
      act: async (watch) => {
        try {
          setResult(await request(domain, { command: `review_${decision}`, with: choice }, "decided", watch));
        } finally {
          await reloadItems(scope);
        }
      },
    });
  }

  const decisions = part === "held" ? (["approve"] as const) : (["reject", "approve"] as const);
  return (
    <>
      {result && <Result {...result} />}
      <Newer listing={listing} />
      <ItemList
        label={label}
        listing={listing}
        kinds={kinds}
        roles={["Here", "Incoming"]}
        openFirst={part !== "deletions"}
        empty={
          <Empty tone="good" icon={CircleCheck} title="Nothing to review">
            {empty}
          </Empty>
        }
        actions={(checked) =>
          decisions.map((decision) => (
            <Button
              key={decision}
              look={decision === "approve" ? "primary" : "plain"}
              disabled={checked.length === 0}
              onClick={() => ask(decision, checked)}
            >
              {decision === "approve" ? "Approve" : "Reject"}
            </Button>
          ))
        }
        itemActions={(item) =>
          part !== "deletions" &&
          decisions.map((decision) => (
            <Button key={decision} onClick={() => ask(decision, [item])}>
              {spellOut(decision, [item]).verb}
            </Button>
          ))
        }
      />
      {question && <Confirm {...question} onClose={() => setQuestion(undefined)} />}
    </>
  );
}
