package gateway

import (
	"context"
	"errors"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/pulsegate/pulsegate/agentloop"
	"github.com/pulsegate/pulsegate/gateway/config"
	"github.com/pulsegate/pulsegate/internal/search"
	"github.com/pulsegate/pulsegate/runner"
	"github.com/pulsegate/pulsegate/session"
	"github.com/pulsegate/pulsegate/tools"
	"github.com/pulsegate/pulsegate/tools/document"
	"github.com/pulsegate/pulsegate/tools/memory"
)

func (g *Gateway) newIndex(cfg *config.Config) *search.Index {
	c := search.Config{Store: g.store, Database: search.SQLite(cfg.DataDir), Log: g.opts.Log}
	if cfg.Cluster != nil {
		c.Database = search.Postgres(cfg.Cluster.Postgres)
	}
	if cfg.Embeddings != nil {
		c.Embedder = cfg.Embeddings.Embedder(os.Getenv)
	}
	c.Text = func(ctx context.Context, user string, file session.File, r io.Reader, limit int) (string, error) {
		text, err := documents(cfg).For(user).Text(ctx, file.Name, r, limit)
		if errors.Is(err, document.ErrNoText) {
			return "", nil
		}
		return text, err
	}
	return search.New(c)
}

func (g *Gateway) newSaver() *memory.Saver {
	notice := func(ctx context.Context, key session.Key, text string) error { return g.loop.Notice(ctx, key, text) }
	return &memory.Saver{Store: g.store, Target: g.saveTarget, Notice: notice, Log: g.opts.Log}
}

// saveTarget has a chat's own model save it, within its user's budget, unless its agent may not write files.
func (g *Gateway) saveTarget(ctx context.Context, key session.Key) (memory.Target, error) {
	state, err := g.loop.State(ctx, key)
	if err != nil {
		return memory.Target{}, err
	}
	s := g.setup.Load()
	if wanted := s.Config.Agents[state.Agent].SaveMemory; state.Kind != session.KindChat || s.Demo || wanted != nil && !*wanted {
		return memory.Target{}, nil
	}
	agent, err := g.agent(ctx, state)
	if err != nil || !slices.ContainsFunc(agent.Tools, func(t tools.Tool) bool { return t.Name == "write_file" }) {
		return memory.Target{}, err
	}
	return memory.Target{Model: agent.Model, Workspace: agent.Workspace, Zone: g.zones.Location(ctx, key.User)}, nil
}

// agentOnceSaved is [Gateway.agent] with what has just been saved of the session in its prompt.
func (g *Gateway) agentOnceSaved(ctx context.Context, state *session.State) (runner.Agent, error) {
	g.saver.Wait(ctx, state.Key)
	return g.agent(ctx, state)
}

// memoryCommands let a user see and correct what the model is told about them.
func (g *Gateway) memoryCommands() []agentloop.Command {
	return []agentloop.Command{
		{Name: "memory", Args: "[add|forget|find TEXT]", Help: "show, correct or search the memory", Run: g.memoryCommand},
		{Name: "skills", Help: "list the skills, and those that were skipped", Run: g.skillsCommand},
		{Name: "timezone", Args: "[name|default]", Help: "show or set your time zone", Run: g.timezoneCommand},
	}
}

func (g *Gateway) skillsCommand(_ context.Context, in agentloop.Invocation) (string, error) {
	return memory.Skills(g.setup.Load().Config.Workspace(in.State.Key.User, in.State.Agent)), nil
}

func (g *Gateway) memoryCommand(ctx context.Context, in agentloop.Invocation) (string, error) {
	const usage = "/memory add TEXT adds a fact or a correction, /memory forget TEXT removes the lines that hold it, and /memory find WORDS searches."
	cfg, user := g.setup.Load().Config, in.State.Key.User
	if !cfg.MayUse(user, in.State.Agent) {
		return "This session's agent is not available.", nil
	}
	workspace, zone := cfg.Workspace(user, in.State.Agent), g.zones.Location(ctx, user)
	verb := append(strings.Fields(in.Args), "")[0]
	text := strings.TrimSpace(in.Args[len(verb):])
	switch verb = strings.ToLower(verb); {
	case verb == "":
		return memory.Show(workspace) + "\n\n" + usage, nil
	case verb == "add" && text != "":
		if err := memory.Add(ctx, workspace, time.Now().In(zone), text); err != nil {
			return "Nothing was added: " + err.Error() + ".", nil
		}
		return "Added to MEMORY.md. It outranks what was known before.", nil
	case verb == "forget" && text != "":
		switch removed, err := memory.Forget(ctx, workspace, text); {
		case err != nil:
			return "That failed: " + err.Error() + ".", nil
		case len(removed) == 0:
			return "No line of the memory holds that text.", nil
		default:
			return "Removed:\n" + strings.Join(removed, "\n") + "\nConversations that mention it stay until you delete them.", nil
		}
	case verb == "find" && text != "":
		found, err := g.index.Notes(ctx, workspace, search.Query{User: user, Text: text, Limit: 10})
		if len(found.Hits) == 0 {
			return "Nothing was found in the memory.", err
		}
		return strings.TrimSpace(search.Describe(found.Hits, zone)), err
	}
	return usage, nil
}
