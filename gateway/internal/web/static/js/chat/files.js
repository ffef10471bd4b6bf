// Files in a conversation.

import { download } from "../api.js";
import { h } from "../lib/dom.js";
import { toast } from "../lib/feedback.js";
import { icon } from "../lib/icons.js";

/** @param {number} bytes */
function size(bytes) {
  if (bytes < 1000) return `${bytes} B`;
  return bytes < 1e6 ? `${Math.round(bytes / 1000)} kB` : `${(bytes / 1e6).toFixed(1)} MB`;
}

/** The blob keeps the gateway's type for downloads, so it is saved and never shown. @param {StoredFile} file */
async function save({ id, name }) {
  const href = URL.createObjectURL(await download(id));
  h("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

/** A file that is saved on a click, or with no id one that is being uploaded. @param {StoredFile} file */
export function fileChip(file) {
  const chip = h(
    "button",
    { type: "button", className: "file", disabled: !file.id, onclick: () => save(file).catch(toast) },
    icon("clip"),
    h("span", "name", file.name),
    h("span", "size", file.id ? size(file.size) : "Uploading…"),
  );
  chip.title = file.name;
  return chip;
}

/** @param {StoredFile[] | undefined} files */
export const fileList = (files) => files && files.length > 0 && h("div", "files", ...files.map(fileChip));
