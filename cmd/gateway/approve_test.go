package main_test

import (
	"context"
	"fmt"
	"log/slog"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/pulsegate/pulsegate/gateway"
	"github.com/pulsegate/pulsegate/gateway/client"
	"github.com/pulsegate/pulsegate/gateway/config"
	"github.com/pulsegate/pulsegate/tools"
)

// serveWithReach runs a gateway with a tool that asks for a host and only reports the answer.
func (m *machine) serveWithReach() {
	reach := tools.New("reach", "Asks for a host.", func(ctx context.Context, call tools.Call, _ struct{}) (string, error) {
		answer, err := call.Host.Ask(ctx, tools.Question{Host: "docs.example"})
		return fmt.Sprint("always ", answer.Always), err
	})
	cfg, err := config.Load(filepath.Join(m.home, "gateway.yaml"))
	must(m.t, err)
	g, err := gateway.New(m.t.Context(), cfg, gateway.Options{Tools: []tools.Tool{reach}, Log: slog.New(slog.DiscardHandler)})
	must(m.t, err)
	done := make(chan error)
	go func() { done <- g.Run(m.t.Context(), nil) }()
	m.t.Cleanup(func() { must(m.t, <-done) })
	m.env = append(m.env, "GATEWAY_URL="+g.URL(), "GATEWAY_TOKEN="+g.Token())
}

func TestAnApprovalNamesItsHost(t *testing.T) {
	const call = `@call[{"name":"reach","args":{}}]`
	m := newMachine(t, needsApproval)
	m.serveWithReach()
	m.start(call, "ask").ends(0, "Denied a call to reach that reaches docs.example")
	m.start(call, "ask", "--approve").ends(0, "always false")
	m.start(call+"\nn\n", "chat").ends(0, "Let reach reach docs.example? Answer y (once), a (always) or n.", "docs.example: denied")
	m.start(call+"\na\n", "chat").ends(0, "docs.example: allowed always", "always true")
	m.start(execCall+"\na\nn\n", "chat").ends(0, "Only a host can be allowed always", "← exec denied")
}

func TestAnApprovalFromBeforeTheChatAndARestart(t *testing.T) {
	m := newMachine(t, needsApproval)
	g := m.serve()
	m.post("main", execCall)
	eventually(t, g, func() bool { return strings.Contains(m.run(0, "ask -s main /status"), "waits for /approve") })
	g.signal(syscall.SIGKILL).ends(-1)
	m.serve()
	m.run(0, "ask -s main --approve /status", "An earlier call to exec waits")
	m.start("@say[next]\n/approve\n", "chat").ends(0, "exec needs approval", "before this chat began", "← exec ok")
	m.run(0, "sessions list", "KIND", " chat ")
}

// post sends a message, and leaves its approvals unanswered.
func (m *machine) post(key, text string) {
	c, err := client.New(strings.TrimSpace(m.read("data/address")), strings.TrimSpace(m.read("data/token")), nil)
	must(m.t, err)
	defer c.Close()
	_, err = c.Post(m.t.Context(), key, client.Message{Text: text})
	must(m.t, err)
}
