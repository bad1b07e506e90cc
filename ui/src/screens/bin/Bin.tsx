import { Trash2 } from "lucide-react";
import { Empty } from "../../components/Notice";
import { Page } from "../../components/Page";
import { ItemList } from "../../items/ItemList";
import { useListing } from "../../items/listing";
import { useRestore } from "../../items/restore";

const KINDS = ["deletion", "overwritten"];

export function Bin() {
  const listing = useListing("bin_list");
  const restore = useRestore();
  return (
    <Page fill title="Bin" about="Whatever sync deleted or overwrote here. Settings says for how long it is kept.">
      {restore.outcome}
      <ItemList
        label="Bin"
        listing={listing}
        kinds={KINDS}
        roles={["Now", "Before"]}
        actions={restore.button}
        itemActions={(item) => (
          <>
            {restore.rowButton(item)}
            {restore.runButton(item)}
          </>
        )}
        empty={
          <Empty icon={Trash2} title="The bin is empty">
            When sync deletes or overwrites a row, the old values are kept here so that you can restore them.
          </Empty>
        }
      />
    </Page>
  );
}
