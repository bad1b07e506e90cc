import { EqualNot } from "lucide-react";
import type { Cell, Fields } from "../bindings";
import "./SideBySide.css";

export type Side = { name: string; note?: string; values: Fields };

/** Laying out a value of many megabytes would freeze the window. An export has all of it. */
const LONGEST_VALUE = 4000;

function Value({ cell }: { cell: Cell | undefined }) {
  if (cell === undefined)
    return (
      <span className="muted" title="This version says nothing of this column">
        –
      </span>
    );
  if (cell === null || cell === "") return <span className="no-value">{cell === null ? "NULL" : "empty text"}</span>;
  const text = String(cell);
  return <bdi>{text.length > LONGEST_VALUE ? `${text.slice(0, LONGEST_VALUE)}…` : text}</bdi>;
}

/** Versions of one row. A column that they hold with different values is marked. */
export function SideBySide({ sides }: { sides: Side[] }) {
  const versions = sides.map((side) => ({ ...side, cells: new Map(Object.entries(side.values)) }));
  const columns = [...new Set(versions.flatMap(({ cells }) => [...cells.keys()]))];
  const differs = (column: string) =>
    new Set(versions.filter(({ cells }) => cells.has(column)).map(({ cells }) => cells.get(column))).size > 1;
  return (
    <table className="table versions">
      <thead>
        <tr>
          <th scope="col">Column</th>
          {versions.map(({ name, note }) => (
            <th key={`${name} ${note}`} scope="col">
              <strong>{name}</strong>
              {note}
            </th>
          ))}
        </tr>
      </thead>
      <tbody>
        {columns.map((column) => (
          <tr key={column} data-differs={differs(column)}>
            <th scope="row">
              {column}
              {differs(column) && <EqualNot role="img" aria-label="differs" />}
            </th>
            {versions.map(({ name, note, cells }) => (
              <td key={`${name} ${note}`}>
                <Value cell={cells.get(column)} />
              </td>
            ))}
          </tr>
        ))}
      </tbody>
    </table>
  );
}
