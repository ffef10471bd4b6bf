package api

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"

	"github.com/pulsegate/pulsegate/agentloop"
	"github.com/pulsegate/pulsegate/session"
)

// completionRequest is the part of OpenAI's request that has a meaning here. Sampling is the agent's business.
type completionRequest struct {
	Model    string `json:"model"`
	Messages []struct {
		Role    string          `json:"role"`
		Content json.RawMessage `json:"content"`
	} `json:"messages"`
	Stream        bool `json:"stream"`
	StreamOptions struct {
		IncludeUsage bool `json:"include_usage"`
	} `json:"stream_options"`
	N          int               `json:"n"`
	Tools      []json.RawMessage `json:"tools"`
	ToolChoice any               `json:"tool_choice"`
	Session    string            `json:"session"`
}

// input turns the request into a message. A named session has its own history
// and takes only the last message; otherwise the request brings the history
// into a session that lasts for this one turn.
func (req completionRequest) input(r *http.Request, who caller) (agentloop.Input, error) {
	in := agentloop.Input{Agent: req.Model, Key: session.Key{User: who.User, Name: cmp.Or(r.Header.Get("X-Session"), req.Session)}}
	switch {
	case who.checkAgent(req.Model) != nil:
		return in, fmt.Errorf("%w: the model is the name of an agent: %s", errNotFound, strings.Join(who.agents(), ", "))
	case req.N > 1:
		return in, fmt.Errorf("%w: n must be 1", session.ErrInvalid)
	case len(req.Tools) > 0 && req.ToolChoice != "none":
		return in, fmt.Errorf("%w: agents call their own tools, not the client's; leave out tools", session.ErrInvalid)
	case len(req.Messages) == 0 || req.Messages[len(req.Messages)-1].Role != "user":
		return in, fmt.Errorf("%w: messages must end with one of role user", session.ErrInvalid)
	}
	var prompt []string
	var history []*session.Message
	reader := contentReader{service: who.policy.Files, user: who.User, stateless: in.Key.Name == ""}
	for i, m := range req.Messages {
		content, err := reader.read(r.Context(), m.Content)
		if err != nil {
			return in, fmt.Errorf("messages[%d]: %w", i, err)
		}
		switch content.Role = session.Role(m.Role); {
		case i == len(req.Messages)-1:
			in.Text, in.Images, in.Files = content.Text, content.Images, content.Files
		case m.Role == "system" || m.Role == "developer":
			prompt = append(prompt, content.Text)
		case content.Role == session.RoleUser || content.Role == session.RoleAssistant:
			history = append(history, &content)
		default:
			return in, fmt.Errorf("%w: messages[%d]: the role is system, developer, user or assistant", session.ErrInvalid, i)
		}
	}
	options := session.Options{Prompt: strings.Join(prompt, "\n\n")}
	if in.Key.Name == "" {
		in.Key.Name, in.Kind, in.Literal = "scratch:"+rand.Text(), session.KindRequest, true
		options.History = history
	} else {
		in.ID = r.Header.Get("Idempotency-Key")
	}
	in.Options = &options
	return in, nil
}
