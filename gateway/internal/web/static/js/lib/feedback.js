// Ways to tell or ask the reader something.

import { byId, fill, h } from "./dom.js";
import { reason } from "./format.js";
import { icon, iconButton } from "./icons.js";

let toastTimer = 0;

/** Shows a failure for a few seconds. @param {unknown} error */
export function toast(error) {
  const node = byId("toast");
  node.textContent = reason(error);
  clearTimeout(toastTimer);
  toastTimer = window.setTimeout(() => node.replaceChildren(), 6000);
}

/** Has a screen reader say something. @param {string} text */
export function announce(text) {
  const line = byId("announcer").appendChild(h("p", {}, text));
  setTimeout(() => line.remove(), 5000);
}

/** @param {string} title @param {string} text @returns {Promise<boolean>} */
export function confirmDeletion(title, text) {
  const dialog = byId("confirm", "dialog");
  byId("confirm-title").textContent = title;
  byId("confirm-text").textContent = text;
  byId("confirm-yes").onclick = () => dialog.close("yes");
  byId("confirm-no").onclick = () => dialog.close();
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.onclose = () => resolve(dialog.returnValue === "yes");
  });
}

/** A small picture that opens at full size. @param {Picture} picture */
export function thumbnail({ mime, data }) {
  const image = h("img", { src: `data:${mime};base64,${data}`, alt: "Attached image" });
  const onclick = () => {
    const viewer = byId("viewer", "dialog");
    const close = () => viewer.close();
    fill(viewer, image.cloneNode(), iconButton("close", "Close", close));
    viewer.onclick = close;
    viewer.showModal();
  };
  return h("button", { type: "button", className: "thumbnail", onclick }, image);
}

/** @param {string} label @param {() => string} text */
export function copyButton(label, text) {
  const node = iconButton("copy", label, () => copy(text()).then(confirm, toast));
  const confirm = () => {
    announce("Copied");
    fill(node, icon("check"));
    setTimeout(() => fill(node, icon("copy")), 1500);
  };
  return node;
}

/** @param {string} text */
async function copy(text) {
  if (isSecureContext) return navigator.clipboard.writeText(text);
  // A page that comes over plain HTTP from another machine has only the older way.
  const put = (/** @type {ClipboardEvent} */ event) => {
    event.clipboardData?.setData("text/plain", text);
    event.preventDefault();
  };
  document.addEventListener("copy", put);
  const copied = document.execCommand("copy");
  document.removeEventListener("copy", put);
  if (!copied) throw new Error("The browser did not allow copying.");
}
