import { ScrollText } from "lucide-react";
import { type LogTab, usePlace } from "../../api/place";
import { useLink } from "../../api/runs";
import { Empty } from "../../components/Notice";
import { Page } from "../../components/Page";
import { type Tab, Tabs } from "../../components/Tabs";
import { WHAT, WHEN } from "../../items/columns";
import { ItemList } from "../../items/ItemList";
import { countOf, type Listing, useListing } from "../../items/listing";
import { useRestore } from "../../items/restore";
import { WAITING, Waiting } from "../../items/Waiting";
import { moved } from "../../words/runs";
import { ERRORS, Errors, STUCK } from "./Errors";

const OUTDATED = ["outdated"];
const RUNS = ["run"];

function Outdated({ log }: { log: Listing }) {
  const restore = useRestore();
  return (
    <>
      {restore.outcome}
      <ItemList
        label="Outdated data"
        listing={log}
        kinds={OUTDATED}
        roles={["Won", "Lost"]}
        openFirst
        actions={restore.button}
        itemActions={restore.rowButton}
        empty={
          <Empty icon={ScrollText} title="Nothing logged">
            When two nodes edit one value, the edit that loses is kept here, and can be restored.
          </Empty>
        }
      />
    </>
  );
}

function History({ log }: { log: Listing }) {
  return (
    <ItemList
      label="History"
      listing={log}
      kinds={RUNS}
      roles={["Won", "Lost"]}
      columns={[WHAT, WHEN]}
      empty={
        <Empty icon={ScrollText} title="Nothing logged">
          Every run that moves rows is listed here.
        </Empty>
      }
    />
  );
}

export function Log() {
  const [log, review] = [useListing("log"), useListing("review_list")];
  const tab = usePlace((place) => place.logTab);
  const runs = useLink((link) => link.runs);
  const lastRun = useLink(({ progress }) => progress?.result && moved(progress.action, progress.result));
  const tabs: Tab<LogTab>[] = [
    { name: "outdated", label: "Outdated data", count: countOf(log, OUTDATED), content: <Outdated log={log} /> },
    {
      name: "errors",
      label: "Errors",
      count: (countOf(log, ERRORS) ?? 0) + (countOf(review, STUCK) ?? 0),
      content: <Errors log={log} review={review} />,
    },
    {
      name: "deletions",
      label: "Deletions",
      count: countOf(review, WAITING.deletions.kinds),
      content: <Waiting listing={review} part="deletions" />,
    },
    { name: "history", label: "History", content: <History log={log} /> },
  ];
  return (
    <Page fill title="Log" about={lastRun ?? "Edits that lost, errors, deletions that wait, and past runs."}>
      {/* After each run, every deletion is unchecked again. */}
      <Tabs key={runs} label="Log" tabs={tabs} value={tab} onChange={(logTab) => usePlace.setState({ logTab })} />
    </Page>
  );
}
