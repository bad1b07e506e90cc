/** Numbers, sizes and times, as they are shown. */

const digits = new Intl.NumberFormat("en");
const tenths = new Intl.NumberFormat("en", { maximumFractionDigits: 1 });
const relative = new Intl.RelativeTimeFormat("en");
const dated = new Intl.DateTimeFormat("en-GB", { dateStyle: "medium", timeStyle: "short" });
const clock = new Intl.DateTimeFormat("en-GB", { timeStyle: "short" });

export const number = (value: number) => digits.format(value);

/** `1 row`, `2,000 rows`, `5 batches`. */
export function count(value: number, noun: string) {
  const ending = noun.endsWith("ch") ? "es" : "s";
  return `${number(value)} ${noun}${value === 1 ? "" : ending}`;
}

/** Exact while the digits are few enough to read. */
export function bytes(value: number) {
  if (value < 10_240) return count(Math.round(value), "byte");
  const power = Math.min(Math.floor(Math.log2(value) / 10), 4);
  return `${tenths.format(value / 1024 ** power)} ${["KiB", "MiB", "GiB", "TiB"][power - 1]}`;
}

const UNITS = [
  ["day", 86_400],
  ["hour", 3600],
  ["minute", 60],
] as const;

function largestUnit(seconds: number) {
  const [unit, length] = UNITS.find(([, length]) => seconds >= length) ?? (["second", 1] as const);
  return [Math.round(seconds / length), unit] as const;
}

/** `40 seconds`, `3 hours`. */
export const span = (seconds: number) => count(...largestUnit(seconds));

export function ago(moment: string) {
  const [amount, unit] = largestUnit((Date.now() - Date.parse(moment)) / 1000);
  return unit === "second" ? "just now" : relative.format(-amount, unit);
}

/** Today's moments are only a time of day. */
export function time(moment: string | number) {
  const date = new Date(moment);
  return (date.toDateString() === new Date().toDateString() ? clock : dated).format(date);
}

/** `key_collision` becomes `Key collision`. */
export const title = (word: string) => word.charAt(0).toUpperCase() + word.slice(1).replaceAll("_", " ");
