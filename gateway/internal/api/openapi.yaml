openapi: 3.1.0
info:
  title: Pulsegate
  version: "1"
  description: >
    Each user sees only their own sessions and schedules. x-audience says who may use a route:
    anyone, users (any valid token) or the owner. A body holds at most 16 MiB, but for an import.
    Outside /v1, an unknown query parameter or field of a body gets 400.
servers:
  - url: /
security:
  - token: []

paths:
  /health:
    get:
      summary: Whether the gateway runs
      x-audience: anyone
      security: [{}, {token: []}]
      responses:
        "200":
          description: It is degraded when a heartbeat has paused itself. Only the owner gets agents.
          content:
            application/json:
              schema:
                type: object
                required: [status]
                properties:
                  status: {enum: [healthy, degraded]}
                  agents: {type: array, items: {$ref: "#/components/schemas/HeartbeatState"}}
  /ready:
    get:
      summary: Whether to send work here
      x-audience: anyone
      security: [{}]
      responses:
        "200":
          description: Ready.
          content:
            application/json:
              schema: {type: object, properties: {status: {const: ready}}}
        "503": {$ref: "#/components/responses/Error"}
  /metrics:
    get:
      summary: Prometheus metrics of this node
      x-audience: owner
      responses:
        "200":
          description: The metrics.
          content:
            text/plain:
              schema: {type: string}
        default: {$ref: "#/components/responses/Error"}
  /ws:
    get:
      summary: Open a session as a WebSocket
      description: The frames are in docs/protocol.md. A browser offers the token as a subprotocol.
      x-audience: users
      parameters:
        - {name: session, in: query, schema: {type: string, default: main}}
        - {name: agent, in: query, description: Counts only for a new session., schema: {type: string, default: default}}
        - $ref: "#/components/parameters/since"
      responses:
        "101": {description: The connection is a WebSocket.}
        default: {$ref: "#/components/responses/Error"}
  /api/openapi.yaml:
    get:
      summary: This document
      x-audience: users
      responses:
        "200":
          description: OpenAPI.
          content:
            application/yaml: {}
        default: {$ref: "#/components/responses/Error"}
  /api/me:
    get:
      summary: Whose the token is
      x-audience: users
      responses:
        "200":
          description: The caller.
          content:
            application/json:
              schema:
                type: object
                properties:
                  user: {type: string, description: Empty for the owner.}
                  owner: {type: boolean}
                  agents: {type: array, items: {type: string}}
                  demo: {type: boolean, description: The demo stands in for a model.}
        default: {$ref: "#/components/responses/Error"}
  /api/status:
    get:
      summary: Heartbeats, MCP servers, chat apps and connections
      x-audience: owner
      responses:
        "200":
          description: The state of each.
          content:
            application/json:
              schema:
                type: object
                properties:
                  heartbeats: {type: array, items: {$ref: "#/components/schemas/HeartbeatState"}}
                  mcp: {type: array, items: {$ref: "#/components/schemas/MCPServer"}}
                  channels: {type: array, items: {$ref: "#/components/schemas/Channel"}}
                  connections: {type: integer}
        default: {$ref: "#/components/responses/Error"}
  /api/render:
    post:
      summary: Turn Markdown into HTML that is safe to show
      x-audience: users
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              properties:
                texts: {type: array, maxItems: 500, items: {type: string}, description: At most 2 MiB in all.}
      responses:
        "200":
          description: One piece of HTML for each text.
          content:
            application/json:
              schema: {type: object, properties: {html: {type: array, items: {type: string}}}}
        default: {$ref: "#/components/responses/Error"}
  /api/search:
    get:
      summary: Search the caller's conversations
      x-audience: users
      parameters:
        - {name: q, in: query, required: true, schema: {type: string}}
        - name: order
          in: query
          description: newest finds the messages that hold every word. relevance ranks by any of them, and finds attachments too.
          schema: {type: string, enum: [newest, relevance], default: newest}
        - {name: after, in: query, description: From this day (in UTC) or time., schema: {type: string}}
        - {name: before, in: query, description: Before this day or time., schema: {type: string}}
        - {name: offset, in: query, description: How many matches to pass over., schema: {type: integer, minimum: 0}}
        - $ref: "#/components/parameters/limit"
      responses:
        "200":
          description: A page of matches.
          content:
            application/json:
              schema:
                type: object
                properties:
                  more: {type: boolean, description: Another page follows.}
                  warning: {type: string, description: Why a better match may be missing.}
                  matches:
                    type: array
                    items:
                      type: object
                      properties:
                        key: {type: string}
                        title: {type: string}
                        kind: {$ref: "#/components/schemas/Kind"}
                        seq: {type: integer}
                        time: {type: string, format: date-time}
                        text: {type: string, description: "Its first 200 characters, or by relevance the part around the hit."}
                        file: {type: string, description: The name of the attachment that the hit is in.}
        default: {$ref: "#/components/responses/Error"}
  /api/sessions:
    get:
      summary: List sessions
      x-audience: users
      parameters:
        - $ref: "#/components/parameters/limit"
        - {name: kind, in: query, description: Only these kinds., schema: {type: array, items: {$ref: "#/components/schemas/Kind"}}}
        - {name: cursor, in: query, description: The next of the page before., schema: {type: string}}
      responses:
        "200":
          description: The last updated first.
          content:
            application/json:
              schema:
                type: object
                properties:
                  sessions: {type: array, items: {$ref: "#/components/schemas/Session"}}
                  next: {type: string, description: Empty on the last page.}
        default: {$ref: "#/components/responses/Error"}
  /api/sessions/{key}:
    get:
      summary: Show a session
      x-audience: users
      parameters:
        - $ref: "#/components/parameters/key"
      responses:
        "200":
          description: The session, with what it has going.
          content:
            application/json:
              schema:
                allOf:
                  - $ref: "#/components/schemas/Session"
                  - type: object
                    properties:
                      waiting: {$ref: "#/components/schemas/Seqs"}
                      held: {$ref: "#/components/schemas/Seqs"}
                      usage: {$ref: "#/components/schemas/Usage"}
                      model: {type: string, description: The last choice made with /model.}
                      waits:
                        type: array
                        description: The approvals and requests that have no answer yet.
                        items:
                          type: object
                          properties:
                            type: {enum: [approval, request]}
                            seq: {type: integer}
                            call: {type: string}
                            name: {type: string}
                            host: {type: string}
                            expires: {type: string, format: date-time}
                      tasks:
                        type: array
                        items:
                          type: object
                          properties:
                            task: {type: string}
                            source: {enum: [background, agent]}
                            text: {type: string}
                            time: {type: string, format: date-time}
        default: {$ref: "#/components/responses/Error"}
    patch:
      summary: Rename a session, and create it if it is missing
      x-audience: users
      parameters:
        - $ref: "#/components/parameters/key"
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              required: [title]
              properties:
                title: {type: string, minLength: 1, maxLength: 200}
      responses:
        "200":
          description: The session.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Session"}
        default: {$ref: "#/components/responses/Error"}
    delete:
      summary: Stop a session, delete it and close its connections
      x-audience: users
      parameters:
        - $ref: "#/components/parameters/key"
      responses:
        "204": {description: "It is gone, or never was."}
        default: {$ref: "#/components/responses/Error"}
  /api/sessions/{key}/fork:
    post:
      summary: Copy a session up to an event into a new one, which runs nothing
      x-audience: users
      parameters:
        - $ref: "#/components/parameters/key"
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              required: [at, key]
              properties:
                at: {type: integer, minimum: 1, description: The seq of the last event to copy.}
                key: {type: string, description: The new session. One that exists gets 409.}
      responses:
        "201":
          description: The new session.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Session"}
        default: {$ref: "#/components/responses/Error"}
  /api/sessions/{key}/events:
    get:
      summary: Read the log
      x-audience: users
      parameters:
        - $ref: "#/components/parameters/key"
        - $ref: "#/components/parameters/since"
        - {name: until, in: query, description: The last seq to send., schema: {type: integer, minimum: 0}}
      responses:
        "200":
          description: One event a line.
          content:
            application/jsonl:
              schema: {$ref: "#/components/schemas/Event"}
        default: {$ref: "#/components/responses/Error"}
  /api/sessions/{key}/messages:
    post:
      summary: Send a message or a command
      x-audience: users
      parameters:
        - $ref: "#/components/parameters/key"
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              description: It needs a text or an image.
              properties:
                text: {type: string}
                id: {$ref: "#/components/schemas/ID"}
                agent: {type: string, description: Counts only for a new session.}
                images: {type: array, maxItems: 20, items: {$ref: "#/components/schemas/Image"}}
                files: {type: array, maxItems: 20, items: {type: string}, description: The ids of uploads.}
                timezone: {type: string, description: An IANA name such as Europe/Berlin.}
                wait: {type: boolean, description: Reply once the message has been answered.}
      responses:
        "200":
          description: A command's notice or, with wait, the outcome of the message's turn.
          content:
            application/json:
              schema:
                type: object
                properties:
                  notice: {type: string}
                  seq: {type: integer}
                  status: {enum: [done, stopped, error, interrupted, cancelled]}
                  text: {type: string}
                  files: {type: array, items: {$ref: "#/components/schemas/File"}, description: What the agent sent.}
                  error: {type: string}
                  usage: {type: object}
        "202":
          description: The message is on disk.
          content:
            application/json:
              schema: {type: object, properties: {seq: {type: integer}, duplicate: {type: boolean}}}
        default: {$ref: "#/components/responses/Error"}
  /api/sessions/{key}/messages/{seq}:
    delete:
      summary: Withdraw a message that waits or is held
      x-audience: users
      parameters:
        - $ref: "#/components/parameters/key"
        - $ref: "#/components/parameters/seq"
      responses:
        "204": {description: No turn will take it up. One that has been taken up gets 404.}
        default: {$ref: "#/components/responses/Error"}
  /api/sessions/{key}/tasks/{id}:
    delete:
      summary: End one task, and answer once it is gone
      x-audience: users
      parameters:
        - $ref: "#/components/parameters/key"
        - $ref: "#/components/parameters/id"
      responses:
        "204": {description: It is gone. One that may still run gets 409.}
        default: {$ref: "#/components/responses/Error"}
  /api/sessions/{key}/stop:
    post:
      summary: End all that a session has going, and answer once it is gone
      x-audience: users
      parameters:
        - $ref: "#/components/parameters/key"
        - {name: id, in: query, schema: {$ref: "#/components/schemas/ID"}}
        - {name: keep_tasks, in: query, description: Leave the tasks running., schema: {type: boolean}}
      requestBody:
        description: May hold the same in place of the query.
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              properties:
                id: {$ref: "#/components/schemas/ID"}
                keep_tasks: {type: boolean}
      responses:
        "200": {$ref: "#/components/responses/Notice"}
        default: {$ref: "#/components/responses/Error"}
  /api/sessions/{key}/approve:
    post:
      summary: Answer an approval
      x-audience: users
      parameters:
        - $ref: "#/components/parameters/key"
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              required: [call, allow]
              properties:
                call: {type: string}
                seq: {type: integer, description: "Of the approval. Without it, the call's oldest that waits."}
                allow: {type: boolean}
                always: {type: boolean, description: Allow the approval's host for good.}
      responses:
        "204": {description: This was the first answer. A later one gets 400.}
        default: {$ref: "#/components/responses/Error"}
  /api/sessions/{key}/answer:
    post:
      summary: Answer a request
      x-audience: users
      parameters:
        - $ref: "#/components/parameters/key"
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              required: [call, output]
              properties:
                call: {type: string}
                seq: {type: integer}
                output: {type: string}
      responses:
        "204": {description: This was the first answer. A later one gets 400.}
        default: {$ref: "#/components/responses/Error"}
  /api/files:
    post:
      summary: Upload a file, for a message to name
      x-audience: users
      parameters:
        - {name: name, in: query, required: true, description: Up to 255 bytes with no slash., schema: {type: string}}
      requestBody:
        content:
          "*/*":
            schema: {type: string, format: binary}
      responses:
        "201":
          description: The file is on disk.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/File"}
        default: {$ref: "#/components/responses/Error"}
  /api/files/{id}:
    get:
      summary: Download a file
      x-audience: users
      parameters:
        - $ref: "#/components/parameters/id"
      responses:
        "200":
          description: The bytes, as an attachment.
          content:
            application/octet-stream:
              schema: {type: string, format: binary}
        default: {$ref: "#/components/responses/Error"}
  /api/export:
    get:
      summary: Export all users' sessions and schedules, or some sessions of the owner's
      x-audience: owner
      parameters:
        - {name: session, in: query, schema: {type: array, items: {type: string}}}
      responses:
        "200":
          description: An archive.
          content:
            application/jsonl: {}
        default: {$ref: "#/components/responses/Error"}
  /api/import:
    post:
      summary: Import an archive of at most 16 GiB
      description: One that is broken, or conflicts with a stored session, gets 400 and changes nothing.
      x-audience: owner
      requestBody:
        required: true
        content:
          application/jsonl: {}
      responses:
        "200":
          description: The sessions that were written to.
          content:
            application/json:
              schema: {type: object, properties: {imported: {type: array, items: {$ref: "#/components/schemas/Key"}}}}
        default: {$ref: "#/components/responses/Error"}
  /api/heartbeats/{agent}:
    put:
      summary: Register or replace a heartbeat
      x-audience: owner
      parameters:
        - $ref: "#/components/parameters/agent"
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: "#/components/schemas/Heartbeat"}
      responses:
        "204": {description: It is in force.}
        default: {$ref: "#/components/responses/Error"}
  /api/heartbeats/{agent}/runs:
    get:
      summary: List a heartbeat's last 100 runs
      x-audience: owner
      parameters:
        - $ref: "#/components/parameters/agent"
      responses:
        "200":
          description: The newest first.
          content:
            application/json:
              schema:
                type: object
                properties:
                  runs:
                    type: array
                    items:
                      type: object
                      properties:
                        time: {type: string, format: date-time}
                        reason: {type: string}
                        status: {type: string, description: That of its turn; empty until it has ended.}
                        error: {type: string}
                        report: {type: string}
                        usage: {$ref: "#/components/schemas/Usage"}
        default: {$ref: "#/components/responses/Error"}
  /api/heartbeats/{agent}/wake:
    post:
      summary: Have a heartbeat act now
      description: A 400 gives the cause if its budget is spent, or if it has no mission and no check.
      x-audience: owner
      parameters:
        - $ref: "#/components/parameters/agent"
      responses:
        "204": {description: Accepted.}
        default: {$ref: "#/components/responses/Error"}
  /api/heartbeats/{agent}/pause:
    post:
      summary: Pause a heartbeat
      x-audience: owner
      parameters:
        - $ref: "#/components/parameters/agent"
      responses:
        "204": {description: Accepted.}
        default: {$ref: "#/components/responses/Error"}
  /api/heartbeats/{agent}/resume:
    post:
      summary: Restart a heartbeat with its errors cleared
      x-audience: owner
      parameters:
        - $ref: "#/components/parameters/agent"
      responses:
        "204": {description: Accepted.}
        default: {$ref: "#/components/responses/Error"}
  /api/schedules:
    get:
      summary: List schedules
      x-audience: users
      responses:
        "200":
          description: Those of the config are the owner's.
          content:
            application/json:
              schema: {type: object, properties: {schedules: {type: array, items: {$ref: "#/components/schemas/Schedule"}}}}
        default: {$ref: "#/components/responses/Error"}
  /api/schedules/{id}/run:
    post:
      summary: Run a schedule now, also a paused one
      x-audience: users
      parameters:
        - $ref: "#/components/parameters/id"
      responses:
        "204": {description: Started. Its other runs stay as they are.}
        default: {$ref: "#/components/responses/Error"}
  /api/schedules/{id}:
    patch:
      summary: Change, pause or resume a schedule. One from the config can only be paused and resumed
      x-audience: users
      parameters:
        - $ref: "#/components/parameters/id"
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              description: What is left out stays. Any of at, in_seconds, every_seconds and cron replaces all of the times.
              properties:
                prompt: {type: string}
                notify: {type: string, description: The key of one of the caller's chats.}
                paused: {type: boolean}
                at: {type: string}
                in_seconds: {type: integer}
                every_seconds: {type: integer}
                cron: {type: string}
                timezone: {type: string}
      responses:
        "200":
          description: The schedule as it is now.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Schedule"}
        default: {$ref: "#/components/responses/Error"}
    delete:
      summary: Cancel a schedule that is not from the config
      x-audience: users
      parameters:
        - $ref: "#/components/parameters/id"
      responses:
        "204": {description: Cancelled.}
        default: {$ref: "#/components/responses/Error"}
  /v1/models:
    get:
      summary: List the caller's agents as OpenAI models
      x-audience: users
      responses:
        "200":
          description: The agents.
          content:
            application/json:
              schema:
                type: object
                properties:
                  object: {const: list}
                  data:
                    type: array
                    items:
                      type: object
                      properties: {id: {type: string}, object: {const: model}, created: {type: integer}, owned_by: {type: string}}
        default: {$ref: "#/components/responses/Error"}
  /api/hosts:
    get:
      summary: List the hosts that the caller has approved for good
      x-audience: users
      responses:
        "200":
          description: The hosts, sorted. Those of tools.allow_hosts are not among them.
          content:
            application/json:
              schema: {type: object, properties: {hosts: {type: array, items: {type: string}}}}
        default: {$ref: "#/components/responses/Error"}
  /api/hosts/{host}:
    delete:
      summary: Withdraw the approval of a host
      x-audience: users
      parameters:
        - $ref: "#/components/parameters/host"
      responses:
        "204": {description: Withdrawn.}
        default: {$ref: "#/components/responses/Error"}
  /v1/chat/completions:
    post:
      summary: Run a turn through OpenAI's chat completions
      description: Without a session the request brings its history, and nothing is kept. Fields that are not listed are ignored.
      x-audience: users
      parameters:
        - {name: X-Session, in: header, description: A session with a history of its own., schema: {type: string}}
        - {name: Idempotency-Key, in: header, description: The message's id in a named session., schema: {$ref: "#/components/schemas/ID"}}
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [messages]
              properties:
                model: {type: string, default: default, description: An agent.}
                session: {type: string, description: The same as X-Session.}
                stream: {type: boolean}
                stream_options: {type: object, properties: {include_usage: {type: boolean}}}
                "n": {type: integer, maximum: 1}
                tools: {type: array, description: Refused unless tool_choice is none.}
                tool_choice: {}
                messages:
                  type: array
                  minItems: 1
                  description: The last has the role user.
                  items:
                    type: object
                    required: [role]
                    properties:
                      role: {enum: [system, developer, user, assistant]}
                      content:
                        type: [string, array, "null"]
                        items:
                          type: object
                          properties:
                            type: {enum: [text, image_url, file, input_audio]}
                            file: {type: object, properties: {filename: {type: string}, file_data: {type: string}, file_id: {type: string}}}
                            input_audio: {type: object, properties: {data: {type: string}, format: {type: string}}}
                            text: {type: string}
                            image_url: {type: object, properties: {url: {type: string, description: A base64 data URL.}}}
      responses:
        "200":
          description: All that the agent says during the turn. A stream has chunks, then [DONE] or an error.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Completion"}
            text/event-stream:
              schema: {type: string}
        default: {$ref: "#/components/responses/Error"}

components:
  securitySchemes:
    token: {type: http, scheme: bearer, description: "The owner's token, a user's, or a JWT."}
  parameters:
    key: {name: key, in: path, required: true, description: 1 to 128 bytes of UTF-8 with no control characters., schema: {type: string}}
    agent: {name: agent, in: path, required: true, schema: {type: string}}
    id: {name: id, in: path, required: true, schema: {type: string}}
    seq: {name: seq, in: path, required: true, schema: {type: integer}}
    host: {name: host, in: path, required: true, schema: {type: string}}
    since: {name: since, in: query, description: Send the events after this seq., schema: {type: integer, minimum: 0}}
    limit: {name: limit, in: query, description: More than 1000 counts as 1000., schema: {type: integer, minimum: 1, default: 100}}
  responses:
    Notice:
      description: The reply to a command.
      content:
        application/json:
          schema: {type: object, properties: {notice: {type: string}}}
    Error:
      description: >
        400 or 405 bad_request, 401 unauthorized, 403 forbidden, 404 not_found, 409 conflict or still_running,
        413 too_large, 429 busy, 502 turn_failed or 503 unavailable.
      content:
        application/json:
          schema:
            type: object
            required: [error]
            properties:
              error:
                type: object
                required: [code, message]
                properties:
                  code: {enum: [bad_request, unauthorized, forbidden, not_found, conflict, still_running, too_large, busy, turn_failed, unavailable]}
                  message: {type: string}
  schemas:
    ID: {type: string, description: Up to 256 bytes with no control characters. A repeated one has no effect.}
    Kind: {enum: [chat, heartbeat, schedule, agent, request]}
    Seqs: {type: array, items: {type: integer}}
    Duration: {type: [string, number], description: "Such as 1h30m, or seconds."}
    Key:
      type: object
      properties:
        user: {type: string, description: Missing for the owner.}
        name: {type: string}
    File:
      type: object
      properties:
        id: {type: string}
        name: {type: string}
        mime: {type: string}
        size: {type: integer}
    Image:
      type: object
      required: [data]
      properties:
        data: {type: string, contentEncoding: base64, description: "A PNG, JPEG, GIF or WebP."}
        mime: {type: string, readOnly: true}
    Usage:
      type: object
      properties:
        input_tokens: {type: integer}
        cached_tokens: {type: integer, description: Part of the input.}
        cache_write_tokens: {type: integer, description: Part of the input.}
        output_tokens: {type: integer}
        cost: {type: number, description: "In US dollars, where a price is known."}
    Session:
      type: object
      properties:
        key: {type: string}
        kind: {$ref: "#/components/schemas/Kind"}
        parent: {type: string, description: The session that this one came from.}
        agent: {type: string}
        title: {type: string}
        seq: {type: integer}
        running: {type: boolean}
        updated: {type: string, format: date-time}
        generation: {type: integer}
    Event:
      type: object
      description: The further fields of each type are in docs/protocol.md.
      required: [type, seq, time]
      properties:
        type: {type: string}
        seq: {type: integer}
        time: {type: string, format: date-time}
    Heartbeat:
      type: object
      description: The heartbeat block of the config; see docs/heartbeats.md.
      additionalProperties: false
      properties:
        enabled: {type: boolean}
        interval: {$ref: "#/components/schemas/Duration"}
        jitter: {$ref: "#/components/schemas/Duration"}
        mission: {type: string}
        check: {type: string}
        check_timeout: {$ref: "#/components/schemas/Duration"}
        act_every_n_ticks: {type: integer}
        max_consecutive_errors: {type: integer}
        execution_timeout: {$ref: "#/components/schemas/Duration"}
        notify: {type: string}
        active_hours: {type: string}
        timezone: {type: string}
        model: {type: string}
        daily_tokens: {type: integer}
    HeartbeatState:
      type: object
      properties:
        name: {type: string}
        enabled: {type: boolean}
        running: {type: boolean}
        degraded: {type: boolean}
        ticks: {type: integer}
        actions: {type: integer}
        last_tick: {type: [string, "null"], format: date-time}
        last_action: {type: [string, "null"], format: date-time}
        consecutive_errors: {type: integer}
        last_error: {type: string}
        problem: {enum: ["", check_failed, budget_spent, no_mission], description: Why it cannot do its job.}
        problem_detail: {type: string}
    Schedule:
      type: object
      properties:
        id: {type: string}
        agent: {type: string}
        prompt: {type: string}
        cron: {type: string}
        every_seconds: {type: integer}
        at: {type: string, format: date-time}
        timezone: {type: string}
        notify: {$ref: "#/components/schemas/Key"}
        session: {$ref: "#/components/schemas/Key"}
        configured: {type: boolean}
        paused: {type: boolean}
        added: {type: string, format: date-time}
        next: {type: string, format: date-time}
    MCPServer:
      type: object
      properties:
        name: {type: string}
        state: {enum: [starting, ready, failed, needs_login, disabled]}
        tools: {type: array, items: {type: string}}
        error: {type: string}
        stderr: {type: string}
    Channel:
      type: object
      properties:
        name: {type: string}
        state: {type: string}
        since: {type: string, format: date-time}
        bot: {type: string}
        error: {type: string}
        send_error: {type: string}
        active_chats: {type: integer}
    Completion:
      type: object
      properties:
        id: {type: string}
        object: {const: chat.completion}
        created: {type: integer}
        model: {type: string}
        choices:
          type: array
          items:
            type: object
            properties:
              index: {const: 0}
              message: {type: object, properties: {role: {const: assistant}, content: {type: string}}}
              finish_reason: {enum: [stop, length]}
        usage:
          type: object
          properties:
            prompt_tokens: {type: integer}
            completion_tokens: {type: integer}
            total_tokens: {type: integer}
            prompt_tokens_details: {type: object, properties: {cached_tokens: {type: integer}}}
