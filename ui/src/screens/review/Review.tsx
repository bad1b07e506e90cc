import { useState } from "react";
import { Page } from "../../components/Page";
import { Tabs } from "../../components/Tabs";
import { countOf, useListing } from "../../items/listing";
import { WAITING, Waiting } from "../../items/Waiting";

const PARTS = ["deletions", "conflicts", "held"] as const;

export function Review() {
  const listing = useListing("review_list");
  const [chosen, setChosen] = useState<(typeof PARTS)[number]>();
  const tabs = PARTS.map((name) => ({
    name,
    label: WAITING[name].label,
    count: countOf(listing, WAITING[name].kinds),
    content: <Waiting listing={listing} part={name} />,
  }));
  const withNews = tabs.find((tab) => tab.count)?.name;
  if (chosen === undefined && withNews) setChosen(withNews);
  return (
    <Page fill title="Review" about="These wait for your decision. A row that you leave unchecked is never deleted.">
      <Tabs label="Review" tabs={tabs} value={chosen ?? "deletions"} onChange={setChosen} />
    </Page>
  );
}
