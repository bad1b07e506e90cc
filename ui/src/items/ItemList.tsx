import { Download, RefreshCw, SearchX } from "lucide-react";
import { type ReactNode, useMemo, useState } from "react";
import { useDomain } from "../api/place";
import { call } from "../api/session";
import { useTask } from "../api/task";
import { commands, type Item } from "../bindings";
import { Button, IconButton } from "../components/Button";
import { Checkbox } from "../components/Field";
import { type Checks, type Column, Grid } from "../components/Grid";
import { Empty, Notice } from "../components/Notice";
import { Loaded, Problem } from "../components/Outcome";
import { Split } from "../components/Split";
import { count, number } from "../words";
import { ROW, ROW_HEIGHT, WHAT, WHEN } from "./columns";
import { useFilters } from "./filters";
import { ItemDetails, type Roles } from "./ItemDetails";
import { EVERYTHING, type Listing } from "./listing";
import { rowName } from "./values";

type Props = {
  label: string;
  listing: Listing;
  kinds: string[];
  roles: Roles;
  empty: ReactNode;
  columns?: Column<Item>[];
  /** Opens the first item at once, where the details are the point. */
  openFirst?: boolean;
  /** Buttons for the checked items. Without them, nothing can be checked. */
  actions?: (checked: Item[]) => ReactNode;
  itemActions?: (item: Item) => ReactNode;
};

/** Part of the review, the log or the bin, with search, filters, checkboxes, details and export. */
export function ItemList(props: Props) {
  const { label, kinds, roles, empty, columns = [ROW, WHAT, WHEN], openFirst, actions, itemActions } = props;
  const { domain } = useDomain();
  const { listing, all, shown, controls, filtering, unread, clear } = useFilters(props.listing, kinds);
  const [ids, setIds] = useState<ReadonlySet<number>>(new Set());
  const [openId, setOpenId] = useState<number | null>();
  const checked = useMemo(() => all.filter((item) => ids.has(item.id)), [all, ids]);
  const checkedShown = useMemo(() => shown.filter((item) => ids.has(item.id)).length, [shown, ids]);
  const opened = useMemo(
    () => (openId === null ? undefined : (shown.find((it) => it.id === openId) ?? (openFirst ? shown[0] : undefined))),
    [shown, openId, openFirst],
  );
  const checks: Checks<Item> = {
    has: (item) => ids.has(item.id),
    label: rowName,
    set: (items, on) => {
      const next = new Set(ids);
      for (const { id } of items) on ? next.add(id) : next.delete(id);
      setIds(next);
    },
  };

  const exporting = useTask<{ path: string; items: number } | null>();
  const exportCsv = () => {
    const command = { command: listing.list, with: EVERYTHING };
    const wanted = (checked.length > 0 ? checked : shown).map((item) => item.id);
    const name = `${domain}-${label.toLowerCase().replaceAll(" ", "-")}.csv`;
    return exporting.run(() => call(commands.exportCsv({ domain, command }, wanted, name)));
  };

  if (listing.query.isSuccess && all.length === 0 && !filtering) return <div className="panel">{empty}</div>;
  return (
    <div className="panel">
      <div className="row toolbar">
        {controls}
        <span className="grow" />
        <IconButton
          label="Refresh"
          icon={RefreshCw}
          busy={listing.query.isFetching}
          onClick={() => listing.query.refetch()}
        />
        <Button icon={Download} busy={exporting.busy} disabled={shown.length === 0} onClick={exportCsv}>
          Export CSV
        </Button>
      </div>
      <Problem failure={exporting.failure} onRetry={exportCsv} />
      {exporting.data && (
        <Notice tone="good" action={<Button onClick={exporting.reset}>Close</Button>}>
          Exported {count(exporting.data.items, "item")} to {exporting.data.path}
        </Notice>
      )}
      <Loaded query={listing.query} doing={`Reading… ${listing.read > 0 ? count(listing.read, "item") : ""}`}>
        {() => (
          <>
            {shown.length === 0 ? (
              <Empty icon={SearchX} title="Nothing matches" action={<Button onClick={clear}>Clear filters</Button>}>
                Try fewer words, or another table or period.
              </Empty>
            ) : (
              <Split
                title={opened && rowName(opened)}
                details={opened && <ItemDetails item={opened} roles={roles} actions={itemActions?.(opened)} />}
                onClose={() => setOpenId(null)}
              >
                <Grid
                  label={label}
                  rows={shown}
                  columns={opened ? columns.slice(0, 2) : columns}
                  rowHeight={ROW_HEIGHT}
                  keyOf={(item) => item.id}
                  checks={actions && checks}
                  opened={opened}
                  onOpen={(item) => setOpenId(item.id)}
                />
              </Split>
            )}
            <div className="row toolbar">
              {actions ? (
                <Checkbox
                  label={`Select all ${number(shown.length)}`}
                  disabled={shown.length === 0}
                  value={checkedShown > 0 && checkedShown === shown.length}
                  onChange={(on) => checks.set(on ? shown : all, on)}
                />
              ) : (
                <span className="muted">{count(shown.length, "item")}</span>
              )}
              <span className="grow muted" role="status">
                {checked.length > 0 && (
                  <span className="count" data-tone="info">
                    {number(checked.length)} checked
                  </span>
                )}
                {checked.length > checkedShown &&
                  ` ${number(checked.length - checkedShown)} of them hidden by the filters.`}
                {unread > 0 && ` ${number(unread)} more are not shown. Search or filter to reach them.`}
              </span>
              {actions?.(checked)}
            </div>
          </>
        )}
      </Loaded>
    </div>
  );
}
