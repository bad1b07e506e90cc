import { Activity } from "react";
import { loadSession, useKnown } from "../api/session";
import { Problem } from "../components/Outcome";
import { Gate, Login } from "../screens/login/Login";
import { Frame } from "./Frame";

export function App() {
  const session = useKnown((known) => known.session);
  const failure = useKnown((known) => known.failure);
  const entered = useKnown((known) => known.overview !== undefined);
  if (failure) {
    return (
      <Gate title="Branchline cannot start">
        <Problem failure={failure} onRetry={loadSession} />
      </Gate>
    );
  }
  if (!session) return null;
  return (
    <>
      {session.state !== "open" && <Login session={session} />}
      {/* Hidden rather than dropped, so that the idle lock loses nothing typed. */}
      <Activity mode={session.state === "open" ? "visible" : "hidden"}>{entered && <Frame />}</Activity>
    </>
  );
}
