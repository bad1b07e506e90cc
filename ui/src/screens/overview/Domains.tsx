import type { DomainStatus, Lag } from "../../bindings";
import { domainState, StateBadge } from "../../nodes/states";
import { ago, count, number } from "../../words";
import { LagChart, lagTitle } from "./LagChart";

function Line({ status, lag }: { status: DomainStatus; lag: Lag | undefined }) {
  const { domain, upstream, nodes, unsent, last_run } = status;
  const active = nodes.filter((node) => node.band !== null);
  const headOffice = upstream.length === 0;
  const lastSync = headOffice
    ? active
        .flatMap((node) => node.last_sync ?? [])
        .sort()
        .at(-1)
    : last_run;
  const backlog = headOffice ? active.reduce((sum, node) => sum + (node.backlog ?? 0), 0) : unsent;
  return (
    <tr>
      <th scope="row">
        <strong>{domain}</strong>
        <div className="small muted">{headOffice ? count(active.length, "branch") : `Dials ${upstream[0]}`}</div>
      </th>
      <td>
        <StateBadge state={domainState(status)} />
      </td>
      <td>{lastSync ? ago(lastSync) : "Never"}</td>
      <td className="numeric">{number(backlog)}</td>
      <td>
        <LagChart lag={lag} height={32} />
      </td>
    </tr>
  );
}

export function Domains({ domains, lags }: { domains: DomainStatus[]; lags: Map<string, Lag | undefined> }) {
  return (
    <div className="card domains">
      <table className="table" aria-label="Domains">
        <thead>
          <tr>
            <th scope="col">Domain</th>
            <th scope="col">State</th>
            <th scope="col">Last sync</th>
            <th scope="col" className="numeric">
              Backlog
            </th>
            <th scope="col">{lagTitle([...lags.values()])}</th>
          </tr>
        </thead>
        <tbody>
          {domains.map((status) => (
            <Line key={status.domain} status={status} lag={lags.get(status.domain)} />
          ))}
        </tbody>
      </table>
    </div>
  );
}
