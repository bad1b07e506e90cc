import { Activity, type ReactNode, useState } from "react";

/** Built when it is first shown. While hidden it keeps whatever was typed, checked or started in it. */
export function Kept({ shown, children }: { shown: boolean; children: ReactNode }) {
  const [visited, setVisited] = useState(false);
  if (shown && !visited) setVisited(true);
  return visited && <Activity mode={shown ? "visible" : "hidden"}>{children}</Activity>;
}
