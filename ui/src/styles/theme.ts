import { create } from "zustand";
import { persist } from "zustand/middleware";

export type Theme = "system" | "light" | "dark";

export const useTheme = create(persist<{ theme: Theme }>(() => ({ theme: "system" }), { name: "theme", version: 1 }));

export function followTheme() {
  const apply = () => document.documentElement.setAttribute("data-theme", useTheme.getState().theme);
  useTheme.subscribe(apply);
  apply();
}
