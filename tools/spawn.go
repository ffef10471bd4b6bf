package tools

import (
	"context"
	"errors"
	"fmt"
	"strings"
)

type spawnArgs struct {
	Task string `json:"task" jsonschema:"all that it needs to know"`
}

// SpawnAgent returns the spawn_agent tool.
func SpawnAgent() Tool {
	const description = "Hand a self-contained task to a sub-agent with your tools and workspace but not this conversation. " +
		"Returns at once; its answer arrives as a message."
	return New("spawn_agent", description, func(ctx context.Context, call Call, args spawnArgs) (string, error) {
		if strings.TrimSpace(args.Task) == "" {
			return "", errors.New("the task is empty")
		}
		id, child, err := call.Host.Spawn(ctx, args.Task)
		if err != nil {
			return "", err
		}
		return fmt.Sprintf("Started as task %s in session %s.", id, child.Name), nil
	})
}
