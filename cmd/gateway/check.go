package main

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"github.com/pulsegate/pulsegate/gateway"
	"github.com/pulsegate/pulsegate/gateway/config"
	"github.com/pulsegate/pulsegate/heartbeat"
	"github.com/pulsegate/pulsegate/internal/proc"
	"github.com/pulsegate/pulsegate/session"
	"github.com/pulsegate/pulsegate/tools/mcp"
)

// probeTime bounds the live checks, which run side by side. It allows for a server that is downloaded on its first start.
const probeTime = 3 * time.Minute

func checkCommand(at *target) *cobra.Command {
	var live bool
	cmd := &cobra.Command{
		Use:   "check",
		Short: "Validate the config",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			cfg, err := config.Load(at.configPath)
			if err != nil {
				return err
			}
			if cfg.TLS != nil {
				if _, err := tls.LoadX509KeyPair(cfg.TLS.Cert, cfg.TLS.Key); err != nil {
					return fmt.Errorf("%s: tls: %w", cfg.Path, err)
				}
			}
			for _, warning := range cfg.Warnings {
				fmt.Fprintln(os.Stderr, "warning:", printable(warning))
			}
			if fmt.Print(printable(summary(cfg))); !live {
				return nil
			}
			ctx, stop := interruptible(cmd.Context())
			defer stop()
			return checkLive(ctx, cfg)
		},
	}
	cmd.Flags().BoolVar(&live, "live", false, "also try every model (one short request each), every MCP server and the sandbox")
	return cmd
}

func summary(cfg *config.Config) string {
	var text strings.Builder
	if cfg.Path == "" {
		text.WriteString("There is no config file; the defaults are valid.\n")
	} else {
		text.WriteString(cfg.Path + " is valid.\n")
	}
	fmt.Fprintf(&text, "listen: %s\ndata: %s\n", cfg.Listen, cfg.DataDir)
	for _, name := range slices.Sorted(maps.Keys(cfg.Agents)) {
		agent, model := cfg.Agents[name], "the offline demo"
		if m := cmp.Or(agent.Model, cfg.Model); m != nil {
			model = describeModel(m)
		}
		fmt.Fprintf(&text, "agent %s: %s, in %s\n", name, model, cfg.Workspace(session.Owner, name))
		if agent.Heartbeat != nil {
			fmt.Fprintf(&text, "  heartbeat: %s\n", describeCost(*agent.Heartbeat))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(cfg.MCPServers)) {
		fmt.Fprintf(&text, "MCP server %s\n", name)
	}
	return text.String()
}

func describeCost(h heartbeat.Config) string {
	turns := h.TurnsPerDay()
	cost := fmt.Sprintf("its cadence costs %.0f turns a day", turns)
	switch {
	case !h.Enabled:
		return "disabled"
	case turns > 0 && turns < 10:
		cost = fmt.Sprintf("its cadence costs %.2g turns a day", turns)
	}
	if h.Check != "" {
		cost += ", and one more each time its check finds work"
	}
	return cost
}

// A probe tries one thing, and says how it went.
type probe struct {
	what string
	run  func(context.Context) (string, error)
}

func checkLive(ctx context.Context, cfg *config.Config) error {
	defer proc.Drain()
	if err := proc.Protect(); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeoutCause(ctx, probeTime, fmt.Errorf("no answer within %v", probeTime))
	defer cancel()
	probes := append(modelProbes(cfg), probe{"sandbox", gateway.NewShell(cfg).SelfTest})
	for _, name := range slices.Sorted(maps.Keys(cfg.MCPServers)) {
		probes = append(probes, probe{"MCP server " + name, func(ctx context.Context) (string, error) { return tryServer(ctx, cfg, name) }})
	}

	var running sync.WaitGroup
	var mu sync.Mutex
	var failed int
	fmt.Println()
	for _, p := range probes {
		running.Go(func() {
			outcome, err := p.run(ctx)
			mu.Lock()
			defer mu.Unlock()
			verdict := "ok    "
			if err != nil {
				verdict, outcome, failed = "FAILED", err.Error(), failed+1
			}
			fmt.Println(verdict, printable(p.what+": "+strings.ReplaceAll(outcome, "\n", "\n       ")))
		})
	}
	if running.Wait(); failed > 0 {
		return fmt.Errorf("%d of %d live checks failed", failed, len(probes))
	}
	return nil
}

func tryServer(ctx context.Context, cfg *config.Config, name string) (string, error) {
	statuses, err := startServers(ctx, cfg, map[string]mcp.ServerConfig{name: cfg.MCPServers[name]})
	if err != nil {
		return "", err
	}
	outcome := strings.TrimPrefix(mcp.Describe(statuses), name+": ")
	if state := statuses[0].State; state != mcp.Ready && state != mcp.Disabled {
		return "", errors.New(outcome)
	}
	return outcome, nil
}
