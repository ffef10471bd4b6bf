// What the gateway sends, as far as the page uses it.

type Picture = { mime: string; data: string };
type StoredFile = { id: string; name: string; size: number };
type Usage = { input_tokens: number; cached_tokens: number; output_tokens: number };
type Args = Record<string, unknown>;
type Task = { task: string; source: string; text: string; time: string };

/** An event of a session's log. Which fields it has depends on its type. */
type LogEvent = {
  type: string;
  seq: number;
  time: string;
  id?: string;
  text?: string;
  images?: Picture[];
  files?: StoredFile[];
  source?: string;
  messages?: number[];
  task?: string;
  tool_calls?: { id: string; name: string; args: Args }[];
  partial?: boolean;
  reasoning?: string;
  call?: string;
  name?: string;
  args?: Args;
  output?: string;
  ms?: number;
  status?: string;
  error?: string;
  detail?: string;
  host?: string;
  node?: number;
  always?: boolean;
  expired?: boolean;
  usage?: Usage;
  /** Added by the page: the text, rendered. */
  html?: string;
  /** Added by the page: the key of the row in which the text was streamed. */
  row?: string;
};

/** An event, or a live frame, which has no seq. */
type Frame = LogEvent & { reset?: boolean; generation?: number };

type Me = { user: string; owner: boolean; agents: string[]; demo: boolean };
type Head = { key: string; kind: string; agent: string; title: string; seq: number; running: boolean; updated: string };
type Snapshot = Head & {
  generation: number;
  waiting: number[];
  held: number[];
  waits: { seq: number }[];
  tasks: Task[];
  usage: Usage;
};
type Match = { key: string; kind?: string; title: string; seq: number; text: string };

type Heartbeat = {
  name: string;
  enabled: boolean;
  running: boolean;
  degraded: boolean;
  ticks: number;
  actions: number;
  last_tick: string | null;
  last_error: string;
  problem: "" | "check_failed" | "budget_spent" | "no_mission";
  problem_detail: string;
};
type Run = { time: string; reason: string; status: string; error?: string; report?: string; html?: string };
type Schedule = {
  id: string;
  prompt: string;
  cron?: string;
  every_seconds?: number;
  timezone?: string;
  next?: string;
  configured?: boolean;
  paused?: boolean;
};
type McpServer = { name: string; state: string; tools: string[]; error?: string; stderr?: string };
type Channel = { name: string; state: string; bot?: string; error?: string; send_error?: string };
type Status = { heartbeats: Heartbeat[]; mcp: McpServer[]; channels: Channel[] };

// The page's own.

/** A message on its way to the gateway. */
type Letter = {
  id: string;
  user: string;
  session: string;
  agent: string;
  text: string;
  images?: Picture[];
  files?: StoredFile[];
  written: number;
  /** Why the gateway refused it. */
  error?: string;
  /** Where the gateway stored it. */
  seq?: number;
};

type MessageRow = {
  kind: "message";
  key: string;
  event: LogEvent;
  mark?: "waiting" | "held" | "dropped" | "withdrawn";
};
type LetterRow = { kind: "letter"; key: string; letter: Letter };
type AnswerRow = { kind: "answer"; key: string; text: string; reasoning: string; event?: LogEvent };
type CallRow = {
  kind: "call";
  key: string;
  call: string;
  name: string;
  args?: Args;
  asking?: boolean;
  progress?: string;
  result?: LogEvent;
};
type ApprovalRow = { kind: "approval"; key: string; event: LogEvent };
type NoteRow = { kind: "note"; key: string; tone: "divider" | "error" | "notice" | "working"; text: string };
type Row = MessageRow | LetterRow | AnswerRow | CallRow | ApprovalRow | NoteRow;

/** An element that shows an item, and can be brought up to date with it. */
type View<T> = { node: HTMLElement; update?(item: T): void };

interface Window {
  trustedTypes?: {
    createPolicy<Rules>(name: string, rules: Rules): Rules;
  };
}
