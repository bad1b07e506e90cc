import { ArrowDown, ArrowUp, Check, LoaderCircle } from "lucide-react";
import type { Package, Progress } from "../../api/runs";
import { Card, Figures } from "../../components/Page";
import { Counts } from "../../items/Counts";
import { bytes, count, number, span, title } from "../../words";

/** Enough to see what is going on, in a database of hundreds. */
const TABLES_SHOWN = 12;

/** The batch that a cut or cancelled transfer goes on from, if one was under way. */
export function resumePoint({ packages }: Progress) {
  const current = packages.at(-1);
  const arrived = current?.arrivals.at(-1)?.batches ?? 0;
  return current && arrived < current.batches
    ? `Resumes at batch ${number(arrived + 1)} of ${number(current.batches)}.`
    : undefined;
}

function pace({ arrivals, bytes: size }: Package) {
  const [first, last] = [arrivals[0], arrivals.at(-1)];
  if (!first || !last || last.at - first.at < 200 || last.bytes === first.bytes) return "Measuring the rate…";
  const rate = ((last.bytes - first.bytes) / (last.at - first.at)) * 1000;
  return `${bytes(rate)}/s · ${span(Math.max(1, (size - last.bytes) / rate))} left`;
}

function Transfer({ of, progress, latest }: { of: Package; progress: Progress; latest: boolean }) {
  const arrived = of.arrivals.at(-1)?.batches ?? 0;
  const busy = latest && progress.cancel !== undefined;
  const complete = arrived >= of.batches;
  const Arrow = of.way === "upload" ? ArrowUp : ArrowDown;
  const applying = progress.applied === undefined ? "Applying…" : `Applied ${count(progress.applied, "row")}`;
  return (
    <section className="stack transfer" aria-label={title(of.way)}>
      <h3 className="row">
        <Arrow /> {title(of.way)}
      </h3>
      <Figures
        figures={{
          Rows: number(of.rows),
          "Total batches": number(of.batches),
          "Transfer size": bytes(of.transfer_size),
          "Total size": bytes(of.bytes),
        }}
      />
      {!progress.plan.dry_run && (
        <div className="stack tight">
          <progress aria-label={`Batches of the ${of.way}`} max={of.batches} value={arrived} />
          <div className="row">
            <strong>
              Batch {number(busy && !complete ? arrived + 1 : arrived)} of {number(of.batches)}
            </strong>
            <span className="grow muted">{of.earlier ? `Resumed after batch ${number(of.earlier)}` : null}</span>
            <span className="muted">{busy && (complete ? applying : pace(of))}</span>
          </div>
        </div>
      )}
    </section>
  );
}

function Checked({ progress: { checked, checking, packages, cancel } }: { progress: Progress }) {
  const toSend = new Map<string, number>(checked.map(([table]) => [table, 0]));
  for (const [table, rows] of packages.flatMap((it) => it.tables)) toSend.set(table, (toSend.get(table) ?? 0) + rows);
  const current = cancel && checking;
  const weight = ([table, rows]: [string, number]) => (table === current ? 2 : Number(rows > 0));
  const tables = toSend.size > TABLES_SHOWN ? [...toSend].sort((a, b) => weight(b) - weight(a)) : [...toSend];
  if (tables.length === 0) return cancel && <p className="muted">Checking the tables…</p>;
  return (
    <ul className="row checked" aria-label="Tables checked">
      {tables.slice(0, TABLES_SHOWN).map(([table, rows]) => (
        <li key={table}>
          {table === current ? <LoaderCircle className="spin" /> : <Check />}
          {table}
          <span className="muted">
            {table === current
              ? `checking, ${count(new Map(checked).get(table) ?? 0, "row")}`
              : rows > 0 && count(rows, "row")}
          </span>
        </li>
      ))}
      {tables.length > TABLES_SHOWN && <li>and {number(tables.length - TABLES_SHOWN)} more</li>}
    </ul>
  );
}

/** The tables as they are checked, then each package's totals and batches. */
export function RunProgress({ progress, actions }: { progress: Progress; actions: React.ReactNode }) {
  const { action, plan, packages, cancel, note, result } = progress;
  const adoption = progress.adoption ?? result?.adoption ?? [];
  // A busy application makes for many rounds. The first package each way is the large one.
  const shown = [...packages.entries()].filter(
    ([at, it]) => at === packages.length - 1 || packages.findIndex(({ way }) => way === it.way) === at,
  );
  if (!cancel && packages.length + adoption.length + progress.checked.length === 0) return null;
  const name = plan.dry_run ? "Dry run" : title(action);
  return (
    <Card title={cancel ? `${name} under way` : `Last ${name.toLowerCase()}`} about={cancel && note} actions={actions}>
      <Checked progress={progress} />
      {adoption.length > 0 && (
        <div>
          <p>These tables had rows before this branch joined. Only what differs moves.</p>
          <Counts tables={adoption} upstream={result?.upstream ?? "the server"} />
        </div>
      )}
      {shown.map(([at, it]) => (
        <Transfer key={at} of={it} progress={progress} latest={at === packages.length - 1} />
      ))}
    </Card>
  );
}
