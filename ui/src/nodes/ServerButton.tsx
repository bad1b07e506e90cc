import { Play, Square } from "lucide-react";
import { useOverview } from "../api/place";
import { call, setOverview } from "../api/session";
import type { Task } from "../api/task";
import { commands } from "../bindings";
import { Button } from "../components/Button";

export const toggleServer = (running: boolean) =>
  call(running ? commands.stopServer() : commands.startServer()).then(setOverview);

export function ServerButton({ task }: { task: Task }) {
  const running = useOverview((overview) => overview.server !== "stopped");
  return (
    <Button
      look={running ? "plain" : "primary"}
      icon={running ? Square : Play}
      busy={task.busy}
      onClick={() => task.run(() => toggleServer(running))}
    >
      {running ? "Stop Server Service" : "Start Server Service"}
    </Button>
  );
}
