/** An address is one value, which forms show as two fields. */

export const DEFAULT_PORT = "7420";
export const EVERY_INTERFACE = "0.0.0.0";

export function splitAddress(address: string, usualPort = DEFAULT_PORT) {
  const [, host, port] = /^(\[.*\]|[^:]*):(\d+)$/.exec(address.trim()) ?? [];
  return { host: host ?? address.trim(), port: port ?? usualPort };
}

/** A port that is typed after the name wins. */
export function joinAddress(name: string, usualPort: string) {
  const { host, port } = splitAddress(name, usualPort.trim());
  return /^[\da-f]*(:[\da-f.]*){2,}$/i.test(host) ? `[${host}]:${port}` : `${host}:${port}`;
}

export function portError(port: string) {
  const valid = /^\d+$/.test(port.trim()) && Number(port) >= 1 && Number(port) <= 65_535;
  return valid ? undefined : "Use a number from 1 to 65535.";
}
