package gateway

import (
	"context"
	"errors"
	"strings"

	"github.com/pulsegate/pulsegate/agentloop"
	"github.com/pulsegate/pulsegate/tools/egress"
)

// hostsCommand returns /hosts, which lists and withdraws the hosts that a user has approved for good.
func hostsCommand(approvals egress.Approvals) agentloop.Command {
	const args = "[remove HOST]"
	run := func(ctx context.Context, in agentloop.Invocation) (string, error) {
		user := in.State.Key.User
		switch words := strings.Fields(in.Args); {
		case len(words) == 0:
			hosts, err := approvals.List(ctx, user)
			if len(hosts) == 0 {
				return "You have approved no host for good.", err
			}
			return "Approved for good: " + strings.Join(hosts, ", ") + ". /hosts remove HOST withdraws one.", nil
		case len(words) == 2 && strings.EqualFold(words[0], "remove"):
			err := approvals.Withdraw(ctx, user, words[1])
			if errors.Is(err, egress.ErrNotApproved) {
				return "That host is not among those that you have approved.", nil
			}
			return "Withdrawn.", err
		}
		return "Usage: /hosts " + args, nil
	}
	return agentloop.Command{Name: "hosts", Args: args, Help: "list the hosts that you have approved for good, or withdraw one", Run: run}
}
