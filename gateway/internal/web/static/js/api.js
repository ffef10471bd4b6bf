// The gateway's HTTP API, and the token for it.

const tokenKey = "pulsegate.token";

const storedToken = () => localStorage.getItem(tokenKey) ?? "";

/** A page keeps its own copy, so that it never acts as a user who has signed in on another tab. */
let ownToken = storedToken();

export const token = {
  get: () => ownToken,
  /** @param {string} value */
  set(value) {
    ownToken = value;
    localStorage.setItem(tokenKey, value);
  },
  forget() {
    ownToken = "";
    localStorage.removeItem(tokenKey);
  },
  replaced: () => storedToken() !== ownToken,
};

/** Gets "refused" when the gateway turns the token down. */
export const access = new EventTarget();

export class ApiError extends Error {
  /** @param {number} status 0 if there was no answer @param {string} message */
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

/** @param {unknown} error */
export const statusOf = (error) => (error instanceof ApiError ? error.status : 0);

/** Reports whether trying again may help. @param {unknown} error */
export const passing = (error) => statusOf(error) === 0 || statusOf(error) >= 500;

/** How many milliseconds to wait after some failures in a row. @param {number} failures */
export const backoff = (failures) => Math.min(250 * 2 ** failures, 5000) * (0.5 + Math.random() / 2);

/** @param {number} ms */
export const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

export const randomId = () =>
  Array.from(crypto.getRandomValues(new Uint32Array(2)), (n) => n.toString(36).padStart(7, "0")).join("");

/** @param {string} key */
export const sessionPath = (key) => `sessions/${encodeURIComponent(key)}`;

/** A header holds bytes, which the browser takes as one character each. */
const tokenBytes = () => String.fromCharCode(...new TextEncoder().encode(token.get()));

/** @param {string} method @param {string} path below /api @param {unknown} [body] @param {AbortSignal} [signal] */
async function request(method, path, body, signal) {
  const type = body instanceof Blob ? body.type : "application/json";
  const response = await fetch(`api/${path}`, {
    method,
    headers: { Authorization: `Bearer ${tokenBytes()}`, "Content-Type": type },
    body: body instanceof Blob ? body : JSON.stringify(body),
    signal: signal ?? (path.startsWith("files") ? null : AbortSignal.timeout(120_000)),
  }).catch(() => {
    throw new ApiError(0, "The gateway cannot be reached.");
  });
  if (response.ok) return response;
  if (response.status === 401) access.dispatchEvent(new Event("refused"));
  const problem = await response.json().catch(() => null); // a proxy's answer is not JSON
  throw new ApiError(response.status, problem?.error?.message ?? `The gateway answered ${response.status}.`);
}

/**
 * @template T @param {string} method @param {string} path @param {unknown} [body]
 * @param {AbortSignal} [signal] in place of the usual time limit
 * @returns {Promise<T>}
 */
export async function call(method, path, body, signal) {
  return JSON.parse((await (await request(method, path, body, signal)).text()) || "null");
}

/** @param {File} file @returns {Promise<StoredFile>} */
export const upload = (file) => call("POST", `files?name=${encodeURIComponent(file.name)}`, file);

/** @param {string} id */
export const download = async (id) => (await request("GET", `files/${id}`)).blob();

/** @param {string} key @param {number} since @param {number} until @returns {Promise<LogEvent[]>} */
export async function readEvents(key, since, until) {
  const response = await request("GET", `${sessionPath(key)}/events?since=${since}&until=${until}`);
  const lines = await response.text();
  return lines.split("\n").flatMap((line) => (line ? [JSON.parse(line)] : []));
}

/** @param {string} session @param {number} since */
export function openSocket(session, since) {
  const url = new URL(`ws?${new URLSearchParams({ session, since: String(since) })}`, location.href);
  url.protocol = url.protocol.replace("http", "ws");
  const encoded = btoa(tokenBytes()).replaceAll("+", "-").replaceAll("/", "_").replaceAll("=", "");
  return new WebSocket(url, ["pulsegate", `base64url.${encoded}`]);
}

/** 500,000 UTF-16 units fit the 2 MiB that a request may hold. */
const batch = { texts: 500, units: 500_000 };

/** The gateway shows anything longer as written, so the page need not ask. */
export const maxMarkdown = 256 << 10;

/** Returns the HTML for each text of Markdown. @param {string[]} texts each within maxMarkdown */
export async function render(texts) {
  /** @type {string[][]} */
  const batches = [];
  let units = Number.POSITIVE_INFINITY;
  for (const text of texts) {
    if (units + text.length > batch.units || batches.at(-1)?.length === batch.texts) {
      batches.push([]);
      units = 0;
    }
    batches.at(-1)?.push(text);
    units += text.length;
  }
  /** @type {{html: string[]}[]} */
  const answers = await Promise.all(batches.map((texts) => call("POST", "render", { texts })));
  return answers.flatMap((answer) => answer.html);
}
