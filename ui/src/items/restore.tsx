import { Undo2 } from "lucide-react";
import { useState } from "react";
import { useDomain } from "../api/place";
import { request } from "../api/request";
import type { Choice, Item, Restored } from "../bindings";
import { Button } from "../components/Button";
import { Confirm, type Question } from "../components/Confirm";
import { Notice } from "../components/Notice";
import { count, number } from "../words";
import { EVERYTHING, reloadItems } from "./listing";

const CAUSES_SHOWN = 3;

function Result({ rows, refused }: Restored) {
  const causes = [...new Set(refused.map((it) => it.cause))];
  if (causes.length === 0)
    return <Notice tone="good">Restored {count(rows, "row")}. The next sync sends that on.</Notice>;
  return (
    <Notice tone="attention" title={`Restored ${count(rows, "row")}. ${number(refused.length)} could not be restored.`}>
      {causes.slice(0, CAUSES_SHOWN).map((cause) => (
        <p key={cause}>{cause}</p>
      ))}
    </Notice>
  );
}

/** Putting back values from the bin or the log: the buttons, and the question and result that they lead to. */
export function useRestore() {
  const { domain, scope } = useDomain();
  const [question, setQuestion] = useState<Question>();
  const [result, setResult] = useState<Restored>();
  const ask = (what: string, choice: Omit<Choice, "exact">) =>
    setQuestion({
      title: `Restore ${what}?`,
      body: "The old values go back into this database, and from here to the other nodes like any other change.",
      verb: `Restore ${what}`,
      act: async (watch) => {
        setResult(
          await request(domain, { command: "bin_restore", with: { ...choice, exact: true } }, "restored", watch),
        );
        await reloadItems(scope);
      },
    });
  const askFor = (items: Item[]) =>
    ask(count(items.length, "row"), { ids: items.map((it) => it.id), filter: EVERYTHING });
  return {
    outcome: (
      <>
        {result && <Result {...result} />}
        {question && <Confirm {...question} onClose={() => setQuestion(undefined)} />}
      </>
    ),
    button: (checked: Item[]) => (
      <Button look="primary" icon={Undo2} disabled={checked.length === 0} onClick={() => askFor(checked)}>
        Restore
      </Button>
    ),
    rowButton: (item: Item) => <Button onClick={() => askFor([item])}>Restore this row</Button>,
    runButton: ({ run }: Item) => (
      <Button onClick={() => ask(`all of run ${run}`, { ids: null, filter: { ...EVERYTHING, run } })}>
        Undo run {run}
      </Button>
    ),
  };
}
