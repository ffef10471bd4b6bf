// The card of an approval that waits.

import { call, sessionPath } from "../api.js";
import { button, h } from "../lib/dom.js";
import { toast } from "../lib/feedback.js";
import { icon } from "../lib/icons.js";
import { argumentFields, legible } from "./call.js";

/** @param {ApprovalRow} row @param {string} session @param {() => void} onDecided @returns {View<ApprovalRow>} */
export function approvalView({ event }, session, onDecided) {
  const { seq, host, name = "", args = {} } = event;
  const decide = (/** @type {{allow: boolean, always?: boolean}} */ verdict) => {
    buttons.disabled = true;
    call("POST", `${sessionPath(session)}/approve`, { call: event.call, seq, ...verdict }).then(onDecided, (error) => {
      buttons.disabled = false;
      toast(error);
    });
  };
  const buttons = h(
    "fieldset",
    { className: "buttons", ariaLabel: host ? `Approval to reach ${host}` : `Approval for ${name}` },
    button("Deny", () => decide({ allow: false })),
    host && button("Always allow", () => decide({ allow: true, always: true })),
    button(host ? "Allow once" : "Approve", () => decide({ allow: true }), "primary"),
  );
  const tool = h("strong", {}, legible(name));
  const words = host
    ? ["Let ", tool, " reach ", h("strong", {}, legible(host)), "?"]
    : ["Allow this call to ", tool, "?"];
  const question = h("div", "question", icon("shield"), h("span", {}, ...words));
  return { node: h("div", "row step approval", question, h("div", "body", ...argumentFields(args)), buttons) };
}
