package chattest

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/pulsegate/pulsegate/runner"
	"github.com/pulsegate/pulsegate/session"
	"github.com/pulsegate/pulsegate/tools"
)

// Chunks with a meaning of their own.
const (
	End   = "<end>"
	Reset = "<reset>"
)

// Model answers by the last message:
//
//	say TEXT  answers TEXT
//	stream    streams what Chunks gives, until End
//	deploy    calls a tool that needs approval, then answers with its result
//	crawl     starts a task that asks for two hosts at once, then answers
//	fail      fails
//
// To any other it answers how many images it has.
type Model struct{ Chunks chan string }

func (m *Model) agent(context.Context, *session.State) (runner.Agent, error) {
	type args struct {
		Target string `json:"target"`
	}
	deploy := tools.New("deploy", "Deploys.", func(ctx context.Context, call tools.Call, _ args) (string, error) {
		if _, err := call.Host.Ask(ctx, tools.Question{}); err != nil {
			return "", err
		}
		return "deployed", nil
	})
	crawl := tools.New("crawl", "Crawls.", func(ctx context.Context, call tools.Call, _ struct{}) (string, error) {
		return call.Host.StartTask(ctx, tools.Task{Source: session.SourceBackground, Title: "crawl", Run: func(ctx context.Context) (string, error) {
			var both errgroup.Group
			for _, host := range []string{"a.example", "b.example"} {
				both.Go(func() error {
					_, err := call.Host.Await(ctx, tools.Question{Host: host})
					return err
				})
			}
			return "crawled", both.Wait()
		}})
	})
	return runner.Agent{Model: m, Tools: []tools.Tool{deploy, crawl}}, nil
}

// Complete implements [runner.Model].
func (m *Model) Complete(ctx context.Context, req runner.Request, out runner.Stream) (runner.Reply, error) {
	last := req.Messages[len(req.Messages)-1]
	_, text, says := strings.Cut(last.Text, "say ")
	switch {
	case last.Role == session.RoleTool:
		text = "result: " + last.Text
	case says:
	case strings.HasSuffix(last.Text, "deploy"):
		return runner.Reply{Calls: []session.Call{{ID: "call", Name: "deploy", Args: []byte(`{"target":"<prod>"}`)}}}, nil
	case strings.HasSuffix(last.Text, "crawl"):
		return runner.Reply{Calls: []session.Call{{ID: "crawl", Name: "crawl", Args: []byte(`{}`)}}}, nil
	case strings.HasSuffix(last.Text, "fail"):
		return runner.Reply{}, errors.New("the model is out of credit")
	case strings.HasSuffix(last.Text, "stream"):
		return m.stream(ctx, out)
	default:
		text = fmt.Sprint(len(last.Images), " images")
	}
	out.Text(text)
	return runner.Reply{Text: text}, nil
}

func (m *Model) stream(ctx context.Context, out runner.Stream) (reply runner.Reply, err error) {
	for {
		select {
		case <-ctx.Done():
			return reply, ctx.Err()
		case chunk := <-m.Chunks:
			switch chunk {
			case End:
				return reply, nil
			case Reset:
				reply.Text = ""
				out.Reset()
			default:
				reply.Text += chunk
				out.Text(chunk)
			}
		}
	}
}
