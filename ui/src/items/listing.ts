/** The review, the log and the bin, read into the page. */

import { useQuery } from "@tanstack/react-query";
import { useState } from "react";
import { useDomain } from "../api/place";
import { request } from "../api/request";
import { queries } from "../api/session";
import type { Filter, Item } from "../bindings";

import { haystack } from "./values";

export type List = "review_list" | "log" | "bin_list";

/** The page holds this many of a list. Past it, the node does the searching. */
export const MOST_ITEMS = 200_000;

export const EVERYTHING: Filter = { table: null, kind: null, since: null, run: null, search: null, limit: null };

/** A list holds still under the pointer: it is read again only on arrival, on request, or after an action. */
export function useListing(list: List, filters: Partial<Filter>[] = [{}], enabled = true) {
  const { domain, scope } = useDomain();
  const [read, setRead] = useState(0);
  const query = useQuery({
    queryKey: [scope, "items", list, filters],
    enabled,
    structuralSharing: false,
    queryFn: async ({ signal }) => {
      const items: Item[] = [];
      let total = 0;
      setRead(0);
      for (const filter of filters) {
        const command = { command: list, with: { ...EVERYTHING, limit: MOST_ITEMS, ...filter } };
        const listed = await request(domain, command, "listed", {
          signal,
          onEvents: (events) => {
            const arrived = events.flatMap((event) => (event.event === "item" ? [event.content] : []));
            // A batch at a time, or the first search would stall the window.
            arrived.forEach(haystack);
            items.push(...arrived);
            setRead(items.length);
          },
        });
        total += listed.items;
      }
      return { items: list === "review_list" ? items : items.reverse(), total };
    },
  });
  return { list, query, read };
}

export type Listing = ReturnType<typeof useListing>;

export const reloadItems = (scope: string) => queries.invalidateQueries({ queryKey: [scope, "items"] });

export const countOf = ({ query }: Listing, kinds: string[]) =>
  query.data?.items.reduce((sum, item) => sum + Number(kinds.includes(item.kind)), 0);
