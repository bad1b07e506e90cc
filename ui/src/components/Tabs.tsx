import * as Radix from "@radix-ui/react-tabs";
import type { ReactNode } from "react";
import { number } from "../words";
import { Kept } from "./Kept";
import "./Tabs.css";

export type Tab<Name extends string> = { name: Name; label: string; count?: number | undefined; content: ReactNode };
type Props<Name extends string> = { label: string; tabs: Tab<Name>[]; value: Name; onChange: (name: Name) => void };

export function Tabs<Name extends string>({ label, tabs, value, onChange }: Props<Name>) {
  return (
    <Radix.Root className="tabs" value={value} onValueChange={(name) => onChange(name as Name)}>
      <Radix.List aria-label={label}>
        {tabs.map((tab) => (
          <Radix.Trigger key={tab.name} value={tab.name}>
            <span>{tab.label}</span>
            {tab.count ? <span className="count">{number(tab.count)}</span> : null}
          </Radix.Trigger>
        ))}
      </Radix.List>
      {tabs.map((tab) => (
        <Radix.Content key={tab.name} value={tab.name} tabIndex={-1} forceMount hidden={tab.name !== value}>
          <Kept shown={tab.name === value}>{tab.content}</Kept>
        </Radix.Content>
      ))}
    </Radix.Root>
  );
}
