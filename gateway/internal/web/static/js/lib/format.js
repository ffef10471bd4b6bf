// Numbers and times, in the reader's locale.

const compact = new Intl.NumberFormat(undefined, { notation: "compact", maximumFractionDigits: 1 });
const dateTime = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });

/** @param {number} n */
export const amount = (n) => compact.format(n);

/** @param {string} time */
export const moment = (time) => dateTime.format(new Date(time));

/** @param {number} n @param {string} noun */
export const count = (n, noun) => `${n.toLocaleString()} ${noun}${n === 1 ? "" : "s"}`;

/** @param {number} ms */
export function duration(ms) {
  if (ms < 1000) return `${ms || "<1"} ms`;
  if (ms < 60_000) return `${(ms / 1000).toFixed(1)} s`;
  return `${Math.floor(ms / 60_000)} min ${Math.floor(ms / 1000) % 60} s`;
}

/** Uses the largest unit that gives a whole number. @param {number} seconds */
export function interval(seconds) {
  const units = Object.entries({ day: 86_400, hour: 3600, minute: 60 });
  const [unit, size] = units.find(([, size]) => seconds % size === 0) ?? ["second", 1];
  return count(seconds / size, unit);
}

/** @param {string} time */
export function period(time) {
  const days = (new Date().setHours(0, 0, 0, 0) - Date.parse(time)) / 86_400_000;
  if (days <= 0) return "Today";
  if (days <= 1) return "Yesterday";
  return days <= 7 ? "Previous 7 days" : "Older";
}

/** @param {unknown} error */
export const reason = (error) => (error instanceof Error ? error.message : String(error));
