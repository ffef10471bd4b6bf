package gateway

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/pulsegate/pulsegate/agentloop"
	"github.com/pulsegate/pulsegate/session"
	"github.com/pulsegate/pulsegate/tools/mcp"
)

// ownModel is what /model calls the agent's own model.
const ownModel = "default"

// commands are those that need to know the config.
func (g *Gateway) commands() []agentloop.Command {
	return []agentloop.Command{
		{Name: "model", Args: "[name]", Help: "show the models, or switch this session to one", Run: g.modelCommand},
		{Name: "tools", Help: "list the tools and the state of MCP servers", Run: g.toolsCommand},
		g.wake.Command(),
	}
}

func (g *Gateway) modelCommand(ctx context.Context, in agentloop.Invocation) (string, error) {
	s := g.setup.Load()
	granted, name, notice := s.modelsOf(in.State.Key.User), s.chosenModel(in.State), ""
	switch {
	case in.Args == "":
	case slices.Contains(granted, in.Args) || in.Args == ownModel:
		name = in.Args
		if err := g.loop.SetModel(ctx, in, name); err != nil {
			return "", err
		}
	default:
		notice = fmt.Sprintf("There is no model %q for you to choose. ", session.Excerpt(in.Args, 64))
	}
	model, err := s.models.choose(in.State.Agent, name)
	if err != nil {
		return "", err
	}
	notice += "This session uses " + model.name + "."
	switch {
	case len(granted) > 0:
		return notice + " /model takes: " + strings.Join(slices.Insert(granted, 0, ownModel), ", ") + ".", nil
	case in.State.Key.User == session.Owner:
		return notice + " Further models go under models in the config.", nil
	}
	return notice + " No other has been granted to you.", nil
}

func (g *Gateway) toolsCommand(ctx context.Context, in agentloop.Invocation) (string, error) {
	s, user, agent := g.setup.Load(), in.State.Key.User, in.State.Agent
	now, cancel := context.WithCancel(ctx)
	cancel() // do not wait for servers that are starting
	var names []string
	for _, tool := range g.tools(now, s, in.State) {
		names = append(names, tool.Name)
	}
	var servers []mcp.Status
	for _, server := range g.mcp.Status() {
		if !s.mayCall(user, agent)(server.Name) {
			continue
		}
		if user != session.Owner {
			server.Error, server.Stderr = "", ""
		}
		server.Tools = slices.DeleteFunc(slices.Clone(server.Tools), func(name string) bool { return !slices.Contains(names, name) })
		names = slices.DeleteFunc(names, func(name string) bool { return slices.Contains(server.Tools, name) })
		servers = append(servers, server)
	}
	notice := "Built in: " + strings.Join(names, ", ")
	if len(servers) > 0 {
		notice += "\n" + mcp.Describe(servers)
	}
	return notice, nil
}
