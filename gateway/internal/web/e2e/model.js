// A model server whose answers a test writes piece by piece.

import { EventEmitter, once } from "node:events";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";

class Reply {
  #response;

  /** @param {import("node:http").ServerResponse} response @param {unknown} request */
  constructor(response, request) {
    this.#response = response.setHeader("Content-Type", "text/event-stream");
    /** What the gateway sent, as JSON. */
    this.request = JSON.stringify(request);
    this.closed = once(response, "close");
  }

  /** @param {string} content */
  say(content) {
    this.#send({ content });
  }

  /** @param {string} reasoning_content */
  think(reasoning_content) {
    this.#send({ reasoning_content });
  }

  /** @param {string} message */
  refuse(message) {
    this.#response.writeHead(400, { "Content-Type": "application/json" }).end(JSON.stringify({ error: { message } }));
  }

  /** @param {string} [content] */
  finish(content = "") {
    this.#send({ content }, "stop");
  }

  /** @param {[name: string, args: Args][]} calls */
  call(...calls) {
    const tool_calls = calls.map(([name, args], index) => ({
      index,
      id: crypto.randomUUID(),
      type: "function",
      function: { name, arguments: JSON.stringify(args) },
    }));
    this.#send({ tool_calls }, "tool_calls");
  }

  /** @param {object} delta @param {string} [finish_reason] */
  #send(delta, finish_reason) {
    const usage = finish_reason && { prompt_tokens: 1200, completion_tokens: 300 };
    this.#response.write(`data: ${JSON.stringify({ choices: [{ index: 0, delta, finish_reason }], usage })}\n\n`);
    if (finish_reason) this.#response.end("data: [DONE]\n\n");
  }
}

export class Model {
  /** @type {Reply[]} */
  #waiting = [];
  #events = new EventEmitter();
  server = createServer(async (request, response) => {
    if (request.method !== "POST") return void response.writeHead(404).end();
    this.#waiting.push(new Reply(response, await json(request).catch(() => null)));
    this.#events.emit("request");
  });

  /** Waits for the gateway's next request. @returns {Promise<Reply>} */
  async next() {
    for (;;) {
      const reply = this.#waiting.shift();
      if (reply) return reply;
      await once(this.#events, "request", { signal: AbortSignal.timeout(30_000) });
    }
  }
}
