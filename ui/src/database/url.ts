/** A database is one URL, which the form shows as fields. */

import { required } from "../components/Form";
import { joinAddress, portError } from "../words/address";

export type Engine = "sqlite" | "postgres" | "mysql";

export type Database = {
  engine: Engine;
  path: string;
  host: string;
  port: string;
  name: string;
  user: string;
  password: string;
  options: string;
};

export const USUAL_PORTS = { sqlite: "", postgres: "5432", mysql: "3306" };

export const BLANK: Database = {
  engine: "sqlite",
  path: "",
  host: "localhost",
  port: "",
  name: "",
  user: "",
  password: "",
  options: "",
};

/** Undefined if the text is no database URL. */
export function fromUrl(text: string): Database | undefined {
  const trimmed = text.trim();
  if (trimmed.startsWith("sqlite:")) return { ...BLANK, path: trimmed.slice("sqlite:".length) };
  const [, scheme, rest] = /^(postgres|postgresql|mysql|mariadb)(:\/\/.*)$/.exec(trimmed) ?? [];
  if (!scheme) return undefined;
  const engine = scheme.startsWith("postgres") ? "postgres" : "mysql";
  try {
    const url = new URL(engine + rest);
    const [name = "", user = "", password = ""] = [url.pathname.slice(1), url.username, url.password].map(
      decodeURIComponent,
    );
    const port = url.port || USUAL_PORTS[engine];
    return { engine, path: "", host: url.hostname, port, name, user, password, options: url.search.slice(1) };
  } catch {
    // It stays in its field as typed, and Rust explains what is wrong with it.
    return undefined;
  }
}

const isUrl = (text: string) => text.includes("://");

export function toUrl({ engine, path, host, port, name, user, password, options }: Database) {
  if (engine === "sqlite") return path.trim();
  if (isUrl(host)) return host.trim();
  const account = [user.trim(), ...(password ? [password] : [])].map(encodeURIComponent).join(":");
  const query = options.trim() && `?${options.trim()}`;
  return `${engine}://${account}@${joinAddress(host, port)}/${encodeURIComponent(name.trim())}${query}`;
}

export function databaseErrors({ engine, path, host, port, name, user }: Database) {
  if (engine === "sqlite") return { path: required(path, "Choose the database file.") };
  if (isUrl(host)) return {};
  return {
    host: required(host, "Enter the name or address of the database server."),
    port: portError(port),
    name: required(name, "Enter the database's name."),
    user: required(user, "Enter the account that Branchline will use."),
  };
}
