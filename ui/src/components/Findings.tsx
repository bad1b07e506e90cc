import type { Finding } from "../bindings";
import { title } from "../words";
import { advice } from "../words/messages";
import { Badge } from "./Notice";
import "./Findings.css";

const TONES = { problem: "bad", warning: "attention", note: "neutral" } as const;

export function Findings({ findings }: { findings: Finding[] }) {
  return (
    <ul className="findings" aria-label="Findings">
      {findings.map(({ severity, table, what, remedy }) => (
        <li key={`${table} ${what}`}>
          <Badge tone={TONES[severity]}>{title(severity)}</Badge>
          <div>
            <p>
              {table && <strong>{table}: </strong>}
              {what}
            </p>
            {remedy && <p className="muted">{advice(remedy)}</p>}
          </div>
        </li>
      ))}
    </ul>
  );
}
