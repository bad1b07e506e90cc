import { useEffect, useRef } from "react";
import { ErrorBoundary } from "react-error-boundary";
import { type Domain, DomainContext, go, useOverview, usePlace } from "../api/place";
import { Failure } from "../api/session";
import { events } from "../bindings";
import { Kept } from "../components/Kept";
import { Notice } from "../components/Notice";
import { Problem } from "../components/Outcome";
import { Page } from "../components/Page";
import { advice } from "../words/messages";
import { Closing } from "./Closing";
import { Sidebar } from "./Sidebar";
import { firstScreen, offered, type Screen } from "./screens";
import "./Frame.css";

function useChosenDomain(): Domain | undefined {
  const remote = useOverview((overview) => overview.remote);
  const domains = useOverview((overview) => overview.settings?.domains);
  const wanted = usePlace((place) => place.domain);
  const found = domains?.find((it) => it.domain === wanted) ?? domains?.[0];
  return found && { ...found, headOffice: found.upstream.length === 0, scope: `${remote ?? ""}/${found.domain}` };
}

function Guarded({ screen: { label, View } }: { screen: Screen }) {
  return (
    <div className="screen">
      <ErrorBoundary
        fallbackRender={({ error, resetErrorBoundary }) => (
          <Page title={label} about="This screen could not be drawn. Your data is not affected.">
            <Problem failure={Failure.of(error)} onRetry={() => resetErrorBoundary()} />
          </Page>
        )}
      >
        <View />
      </ErrorBoundary>
    </div>
  );
}

export function Frame() {
  const domain = useChosenDomain();
  const remote = useOverview((overview) => overview.remote);
  const problem = useOverview((overview) => overview.problem?.message ?? overview.status?.problem);

  const wanted = usePlace((place) => place.screen) ?? firstScreen(domain);
  const screens = offered(domain, remote !== null);
  const current = (screens.find((it) => it.name === wanted) ?? (screens[0] as Screen)).name;
  const main = useRef<HTMLElement>(null);

  useEffect(() => {
    usePlace.setState({ screen: current });
    // A control that led here is now hidden, and would take the keyboard's place with it.
    if (!document.activeElement?.closest(".sidebar")) main.current?.focus();
  }, [current]);

  useEffect(() => {
    const listening = events.navigate.listen(({ payload }) => go(payload.screen));
    return () => void listening.then((stop) => stop());
  }, []);

  // What was checked or typed for one domain must never be applied to another.
  const keyOf = ({ name, needs }: Screen) =>
    needs === "nothing" || name === "overview" || name === "recover" ? `${remote} ${name}` : `${domain?.scope} ${name}`;

  return (
    <DomainContext value={domain}>
      <div className="frame">
        <Sidebar screens={screens} current={current} />
        <main ref={main} tabIndex={-1}>
          {problem && <Notice tone="bad">{advice(problem)}</Notice>}
          {screens.map((screen) => (
            <Kept key={keyOf(screen)} shown={screen.name === current}>
              <Guarded screen={screen} />
            </Kept>
          ))}
        </main>
      </div>
      <Closing />
    </DomainContext>
  );
}
