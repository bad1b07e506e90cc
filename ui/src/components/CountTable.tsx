import { number } from "../words";

/** A few counts for each table of a database. */
export function CountTable({ titles, rows }: { titles: string[]; rows: [string, number[]][] }) {
  return (
    <table className="table">
      <thead>
        <tr>
          <th scope="col">Table</th>
          {titles.map((title) => (
            <th key={title} scope="col" className="numeric">
              {title}
            </th>
          ))}
        </tr>
      </thead>
      <tbody>
        {rows.map(([table, counts]) => (
          <tr key={table}>
            <th scope="row">{table}</th>
            {titles.map((title, at) => (
              <td key={title} className={counts[at] ? "numeric" : "numeric muted"}>
                {number(counts[at] ?? 0)}
              </td>
            ))}
          </tr>
        ))}
      </tbody>
    </table>
  );
}
