import { useQuery } from "@tanstack/react-query";
import { useDomain } from "./place";
import { request } from "./request";

export function useTables() {
  const { domain, scope } = useDomain();
  return useQuery({ queryKey: [scope, "tables"], queryFn: () => request(domain, { command: "tables" }, "tables") });
}
