import { loadSession, useKnown } from "../api/session";
import { Kept } from "../components/Kept";
import { Problem } from "../components/Outcome";
import { Gate, Login } from "../screens/login/Login";
import { Frame } from "./Frame";

export function App() {
  const session = useKnown((known) => known.session);
  const failure = useKnown((known) => known.failure);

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
      <Kept shown={session.state === "open"}>
        <Frame />
      </Kept>
    </>
  );
}
