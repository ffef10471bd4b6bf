package runner_test

import (
	"context"
	"fmt"

	"github.com/pulsegate/pulsegate/runner"
	"github.com/pulsegate/pulsegate/session"
	"github.com/pulsegate/pulsegate/tools"
)

// relay is a model that calls the tool named clock, and then repeats its result.
type relay struct{}

func (relay) Complete(_ context.Context, req runner.Request, _ runner.Stream) (runner.Reply, error) {
	if last := req.Messages[len(req.Messages)-1]; last.Role == session.RoleTool {
		return runner.Reply{Text: "It is " + last.Text + "."}, nil
	}
	return runner.Reply{Calls: []session.Call{{Name: "clock", Args: []byte("{}")}}}, nil
}

func ExampleRun() {
	clock := tools.New("clock", "Tell the time.", func(context.Context, tools.Call, struct{}) (string, error) { return "noon", nil })

	s := &memory{} // any runner.Session; package agentloop has the gateway's
	s.add(session.Event{Type: session.TypeMessage, Source: session.SourceUser, Text: "What time is it?"})
	s.add(session.Event{Type: session.TypeTurnStart, Messages: s.State().Next()})

	outcome, err := runner.Run(context.Background(), runner.Agent{Model: relay{}, Tools: []tools.Tool{clock}}, s)
	fmt.Println(outcome.Answer.Text, err)
	// Output: It is noon. <nil>
}
