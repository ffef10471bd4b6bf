## Pulsegate's config. Remove the "# " before the lines that you need.
## ${NAME} reads an environment variable. `gateway check` validates this file,
## and SIGHUP makes a running gateway read it again.

## Anthropic, or any OpenAI-compatible server. Without this block the gateway reads
## OPENAI_API_KEY, OPENAI_BASE_URL and OPENAI_MODEL, and without those it runs a demo.
# model:
#   base_url: https://api.openai.com/v1  # or https://api.anthropic.com, or Ollama's http://localhost:11434/v1
#   api_key: ${OPENAI_API_KEY}
#   name: gpt-6.1-terra

## With this model, search goes by meaning too.
# embeddings:
#   name: text-embedding-3-small

# timezone: Europe/Berlin                # until the page or the terminal sends yours
# listen: 127.0.0.1:8765
# data_dir: ~/.local/share/pulsegate     # sessions, the token and workspaces
# max_concurrent_turns: 64

# agents:
#   default:
#     prompt: You are a helpful assistant. Keep your answers short.
#     workspace: ~/assistant             # the folder that its tools can reach

## With a heartbeat the agent wakes by itself, and reports only what matters.
#     heartbeat:
#       interval: 5m
#       check: test -s inbox.txt         # exit 0: there is work
#       act_every_n_ticks: 0             # spend no tokens unless the check finds work
#       mission: Summarise inbox.txt for me, then empty it.

# schedules:
#   morning:
#     cron: 0 8 * * 1-5
#     timezone: Europe/Berlin
#     prompt: Read TODO.md and tell me what is due today.

# tools:
#   exec:
#     mode: sandbox                      # sandbox, ask, allow or off
#     timeout: 120s

## Paste this block from any other MCP client.
# mcpServers:
#   memory:
#     command: npx
#     args: [-y, "@modelcontextprotocol/server-memory"]

## Each user gets their own sessions and workspace.
# users:
#   guest:
#     token: ${GUEST_TOKEN}              # 16 characters or more
