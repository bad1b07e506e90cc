import { useQueries } from "@tanstack/react-query";
import { useOverview } from "../../api/place";
import { request } from "../../api/request";

/** In the order of their marks in a node's line: 0 to 3, then s. */
export const BANDS = ["level", "minutes", "hours", "days", "silent"] as const;
export const MARKS = "0123s";

const REFRESH_MS = 60_000;

/** Each domain's lag over time, by domain name. */
export function useLags(domains: string[]) {
  const remote = useOverview((overview) => overview.remote);
  const results = useQueries({
    queries: domains.map((domain) => ({
      queryKey: [remote, domain, "lag"],
      queryFn: () => request(domain, { command: "lag" }, "lag"),
      refetchInterval: REFRESH_MS,
    })),
  });
  return new Map(domains.map((domain, at) => [domain, results[at]?.data]));
}
