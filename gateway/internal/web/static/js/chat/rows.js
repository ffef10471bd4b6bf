// Folds events into the rows that the reader sees.

/** @type {Record<string, string>} */
const endings = { stopped: "Stopped", interrupted: "Interrupted: the gateway went down" };

/**
 * A message shows where a turn took it up. Those that none has yet are returned as pending.
 * The events may begin anywhere in the log.
 * @param {LogEvent[]} events
 * @param {{key: string, text: string, after: number}[]} notices replies to commands, which the log does not hold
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
  return { rows: folder.rows, pending: [...folder.pending.values()], calls: [...folder.calls.values()] };
}

class Folder {
  /** @type {Row[]} */
  rows = [];
  /** @type {Map<number, MessageRow>} */
  pending = new Map();
  /** Those without a result, by id. @type {Map<string, CallRow>} */
  calls = new Map();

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
        return Object.assign(this.#call(event), { args: event.args, asking: true });
      case "decision":
        return Object.assign(this.calls.get(event.call ?? "") ?? {}, { asking: false });
      case "tool_result":
        Object.assign(this.#call(event), { result: event, asking: false });
        return this.calls.delete(event.call ?? "");
      case "turn_end":
        if (event.status === "error") return this.#note(event, "error", event.error || "The turn failed.");
        return this.#note(event, "divider", endings[event.status ?? ""]);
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
    if (text || reasoning) this.rows.push({ kind: "answer", key: row, text, reasoning, event });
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
