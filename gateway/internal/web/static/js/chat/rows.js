// Folds events into the rows that the reader sees.

/** @type {Record<string, string>} */
const endings = { stopped: "Stopped", interrupted: "Interrupted: the gateway went down" };

/**
 * A message shows where a turn took it up. Those that none has yet are returned as pending.
 * So are the approvals that wait, which belong where the reader looks. The events may begin anywhere in the log.
 * @param {LogEvent[]} events
 * @param {{key: string, text: string, after: number}[]} notices replies to commands and live notices, which the log does not hold
 */
export function fold(events, notices) {
  const folder = new Folder();
  let next = 0;
  const noticesBefore = (/** @type {number} */ seq) => {
    for (let notice = notices[next]; notice && notice.after < seq; notice = notices[++next]) {
      folder.rows.push({ kind: "note", key: notice.key, tone: "notice", text: notice.text });
    }
  };
  for (const event of events) {
    noticesBefore(event.seq);
    folder.apply(event);
  }
  noticesBefore(Number.POSITIVE_INFINITY);
  const calls = [...folder.calls.values()];
  /** @type {ApprovalRow[]} */
  const approvals = [...folder.approvals].map((event) => ({ kind: "approval", key: `approval ${event.seq}`, event }));
  for (const row of calls) row.asking = approvals.some(({ event }) => event.call === row.call);
  return { rows: folder.rows, pending: [...folder.pending.values()], calls, approvals };
}

/** What became of an approval, unless its call's row says so. @param {LogEvent} asked @param {LogEvent} end */
function verdict({ host, name }, { type, status, always, expired }) {
  if (expired) return `The approval for ${host ?? name} has expired`;
  if (type !== "decision" || status === "cancelled") return host && `The approval for ${host} was cancelled`;
  if (always) return `${host} is allowed from now on`;
  return host && `${host} was ${status === "ok" ? "allowed once" : "denied"}`;
}

class Folder {
  /** @type {Row[]} */
  rows = [];
  /** @type {Map<number, MessageRow>} */
  pending = new Map();
  /** Those without a result, by id. @type {Map<string, CallRow>} */
  calls = new Map();
  /** Those that wait. @type {Set<LogEvent>} */
  approvals = new Set();

  /** @param {LogEvent} event */
  apply(event) {
    switch (event.type) {
      case "message":
        return this.pending.set(event.seq, { kind: "message", key: String(event.seq), event });
      case "turn_start":
      case "injected":
        return this.#takeUp(event.messages ?? []);
      case "assistant":
      case "report":
        return this.#answer(event);
      case "approval":
        return this.approvals.add(event);
      case "decision":
        return this.#endApprovals(event, (asked) => asked.host === event.host);
      case "tool_result":
        this.#call(event).result = event;
        this.calls.delete(event.call ?? "");
        return this.#endApprovals(event, (asked) => !asked.node); // those of a task outlast its call
      case "turn_end":
        return this.#endTurn(event);
      case "task_end":
        if (event.status === "abandoned") this.#note(event, "notice", `Task ${event.task} may still be running.`);
        return;
      case "notice":
        return this.#note(event, "notice", event.text);
      case "withdrawn":
        return this.#takeUp(event.messages ?? [], "withdrawn");
      case "retry":
        return this.#note(event, "divider", "Answering again");
      case "fork":
        return this.#note(event, "divider", `Forked from ${event.name}`);
      case "stop":
        for (const row of this.pending.values()) row.mark = "held";
        return;
      case "new":
        this.#takeUp([...this.pending.keys()], "dropped");
        return this.#note(event, "divider", "New context: the model no longer sees what is above");
      case "model":
        return this.#note(event, "divider", `Model: ${event.name || "default"}`);
      case "compacted":
        return this.#note(event, "divider", "Earlier messages were compacted");
    }
  }

  /** @param {LogEvent} event @param {(asked: LogEvent) => boolean} ends which of its call's approvals */
  #endApprovals(event, ends) {
    for (const asked of this.approvals) {
      if (asked.call !== event.call || !ends(asked)) continue;
      this.approvals.delete(asked);
      const text = verdict(asked, event);
      if (text) this.rows.push({ kind: "note", key: `verdict ${asked.seq}`, tone: "divider", text });
    }
  }

  /** @param {LogEvent} event */
  #endTurn(event) {
    const { status = "", error, detail } = event;
    const cause = [error, detail].filter(Boolean).join("\n");
    if (status === "error") return this.#note(event, "error", cause || "The turn failed.");
    if (status === "stopped" && cause) return this.#note(event, "notice", `Stopped: ${cause}`);
    return cause ? this.#note(event, "error", cause) : this.#note(event, "divider", endings[status]);
  }

  /** @param {number[]} seqs @param {MessageRow["mark"]} [mark] */
  #takeUp(seqs, mark) {
    for (const seq of seqs) {
      const row = this.pending.get(seq);
      if (row) this.rows.push({ ...row, mark });
      this.pending.delete(seq);
    }
  }

  /** @param {LogEvent} event */
  #answer(event) {
    const { text = "", reasoning = "", row = String(event.seq) } = event;
    if (text || reasoning || event.files) this.rows.push({ kind: "answer", key: row, text, reasoning, event });
    for (const [i, { id, name, args }] of (event.tool_calls ?? []).entries()) {
      this.#open({ kind: "call", key: `${event.seq}.${i}`, call: id, name, args });
    }
  }

  /** Returns the row of an event's call; a new one, if the call was made before the first event.
   * @param {LogEvent} event */
  #call({ seq, call = "", name = "" }) {
    return this.calls.get(call) ?? this.#open({ kind: "call", key: String(seq), call, name });
  }

  /** @param {CallRow} row */
  #open(row) {
    this.rows.push(row);
    this.calls.set(row.call, row);
    return row;
  }

  /** @param {LogEvent} event @param {NoteRow["tone"]} tone @param {string | undefined} text */
  #note(event, tone, text) {
    if (text) this.rows.push({ kind: "note", key: String(event.seq), tone, text });
  }
}
