package gateway

import (
	"context"

	"github.com/pulsegate/pulsegate/agentloop"
	"github.com/pulsegate/pulsegate/tools/memory"
)

// memoryCommands let a user see what their workspace tells the model.
func (g *Gateway) memoryCommands() []agentloop.Command {
	return []agentloop.Command{
		{Name: "skills", Help: "list the skills, and those that were skipped", Run: g.skillsCommand},
	}
}

func (g *Gateway) skillsCommand(_ context.Context, in agentloop.Invocation) (string, error) {
	return memory.Skills(g.setup.Load().Config.Workspace(in.State.Key.User, in.State.Agent)), nil
}
