/** Every screen, in the sidebar's order. */

import {
  ArrowDownUp,
  GitCompareArrows,
  Globe,
  History,
  Inbox,
  LayoutDashboard,
  LifeBuoy,
  type LucideIcon,
  Plus,
  ScrollText,
  Server as ServerIcon,
  Settings as SettingsIcon,
  Stethoscope,
  Table2,
  Trash2,
} from "lucide-react";
import type { ComponentType } from "react";
import type { Domain, ScreenName } from "../api/place";
import { Bin } from "../screens/bin/Bin";
import { Compare } from "../screens/compare/Compare";
import { Doctor } from "../screens/doctor/Doctor";
import { RowHistory } from "../screens/history/RowHistory";
import { Log } from "../screens/log/Log";
import { Overview } from "../screens/overview/Overview";
import { Recover } from "../screens/recover/Recover";
import { Remote } from "../screens/remote/Remote";
import { Review } from "../screens/review/Review";
import { Server } from "../screens/server/Server";
import { Settings } from "../screens/settings/Settings";
import { Setup } from "../screens/setup/Setup";
import { Sync } from "../screens/sync/Sync";
import { Tables } from "../screens/tables/Tables";

export type Screen = {
  name: ScreenName;
  label: string;
  icon: LucideIcon;
  group: "Daily" | "Data" | "Administration";
  /** `branch` is a domain that has an upstream. */
  needs: "nothing" | "domain" | "branch";
  View: ComponentType;
};

const SCREENS: Screen[] = [
  { name: "overview", label: "Overview", icon: LayoutDashboard, group: "Daily", needs: "domain", View: Overview },
  { name: "sync", label: "Sync", icon: ArrowDownUp, group: "Daily", needs: "branch", View: Sync },
  { name: "server", label: "Server", icon: ServerIcon, group: "Daily", needs: "domain", View: Server },
  { name: "review", label: "Review", icon: Inbox, group: "Daily", needs: "domain", View: Review },
  { name: "log", label: "Log", icon: ScrollText, group: "Daily", needs: "domain", View: Log },
  { name: "tables", label: "Tables", icon: Table2, group: "Data", needs: "domain", View: Tables },
  { name: "history", label: "Row history", icon: History, group: "Data", needs: "domain", View: RowHistory },
  { name: "compare", label: "Compare", icon: GitCompareArrows, group: "Data", needs: "branch", View: Compare },
  { name: "recover", label: "Recovery", icon: LifeBuoy, group: "Data", needs: "domain", View: Recover },
  { name: "bin", label: "Bin", icon: Trash2, group: "Data", needs: "domain", View: Bin },
  { name: "setup", label: "Add a domain", icon: Plus, group: "Administration", needs: "nothing", View: Setup },
  { name: "doctor", label: "Doctor", icon: Stethoscope, group: "Administration", needs: "domain", View: Doctor },
  { name: "remote", label: "Remote", icon: Globe, group: "Administration", needs: "nothing", View: Remote },
  {
    name: "settings",
    label: "Settings",
    icon: SettingsIcon,
    group: "Administration",
    needs: "nothing",
    View: Settings,
  },
];

/** A domain is added on the machine that will serve it, so not while managing a remote one. */
export const offered = (domain: Domain | undefined, remote: boolean) =>
  SCREENS.filter(({ name, needs }) => {
    if (needs === "nothing") return !(remote && name === "setup");
    return domain !== undefined && (needs === "domain" || !domain.headOffice);
  });

export function firstScreen(domain: Domain | undefined): ScreenName {
  if (!domain) return "setup";
  return domain.headOffice ? "overview" : "sync";
}
