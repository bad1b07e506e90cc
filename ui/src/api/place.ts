/** Where the window is: which screen, and which domain. */

import { createContext, use } from "react";
import { create } from "zustand";
import type { DomainSettings, DomainStatus, Overview } from "../bindings";
import { useKnown } from "./session";

export type ScreenName =
  | "overview"
  | "server"
  | "sync"
  | "review"
  | "log"
  | "bin"
  | "history"
  | "compare"
  | "recover"
  | "tables"
  | "doctor"
  | "remote"
  | "settings"
  | "setup";

export type LogTab = "outdated" | "errors" | "deletions" | "history";

type Place = {
  screen?: ScreenName;
  domain?: string;
  logTab: LogTab;
  /** The table on the Tables screen. */
  table?: string;
  /** The branch whose details the overview shows. */
  node?: { domain: string; name: string };
  /** The row that the Row history screen is asked about. */
  row?: { table: string; key: Record<string, string> };
};

export const usePlace = create<Place>(() => ({ logTab: "outdated" }));

export const go = (screen: ScreenName, within: Partial<Place> = {}) => usePlace.setState({ screen, ...within });

/** Rust sends the overview before the window opens past the login. */
export const useOverview = <Part>(part: (overview: Overview) => Part) =>
  useKnown((known) => part(known.overview as Overview));

export type Domain = DomainSettings & {
  headOffice: boolean;
  /** Tells it from a domain of the same name on another server. */
  scope: string;
};

export const DomainContext = createContext<Domain | undefined>(undefined);

/** For the screens that are only offered once there is a domain. */
export const useDomain = () => use(DomainContext) as Domain;

export function useDomainStatus<Part>(part: (status: DomainStatus | undefined) => Part) {
  const domain = use(DomainContext)?.domain;
  return useOverview((overview) => part(overview.status?.domains.find((it) => it.domain === domain)));
}
