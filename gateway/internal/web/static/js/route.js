// The page's addresses: #/status, and #/chat/KEY with an optional /SEQ to scroll to.

/** @param {string} key @param {number} [seq] */
export const chatLink = (key, seq) => `#/chat/${encodeURIComponent(key)}${seq ? `/${seq}` : ""}`;

/** The key is "" for the status view. */
export function currentRoute() {
  const [, view, key, seq] = location.hash.split("/");
  if (view === "status") return { key: "", seq: 0 };
  return { key: new URLSearchParams(`key=${key ?? ""}`).get("key") || "main", seq: Number(seq) || 0 };
}
