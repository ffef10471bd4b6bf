package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net/http"
	"slices"

	"github.com/spf13/cobra"

	"github.com/pulsegate/pulsegate/gateway"
	"github.com/pulsegate/pulsegate/gateway/client"
	"github.com/pulsegate/pulsegate/gateway/config"
	"github.com/pulsegate/pulsegate/internal/proc"
	"github.com/pulsegate/pulsegate/tools/mcp"
)

func mcpCommand(at *target) *cobra.Command {
	list := at.remote(&cobra.Command{
		Use:   "list",
		Short: "Show each server's state and tools",
		Long:  "Show each server's state and tools. If no gateway is running, the servers are started for a moment.",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			ctx, stop := interruptible(cmd.Context())
			defer stop()
			statuses, err := serverStatuses(ctx, at)
			if err == nil {
				_, err = fmt.Println(printable(mcp.Describe(statuses)))
			}
			return err
		},
	})
	login := &cobra.Command{
		Use:   "login NAME",
		Short: "Sign in to a remote server with OAuth",
		Args:  cobra.ExactArgs(1),
		RunE:  func(cmd *cobra.Command, args []string) error { return logIn(cmd.Context(), at, args[0]) },
	}
	return group("mcp", "Inspect and sign in to MCP servers", list, login)
}

func serverStatuses(ctx context.Context, at *target) ([]mcp.Status, error) {
	var status struct{ MCP []mcp.Status }
	c, err := at.connect()
	if err == nil {
		defer c.Close()
		err = c.Call(ctx, http.MethodGet, "/api/status", nil, &status)
	}
	if at.url != "" || !errors.Is(err, client.ErrUnreachable) && !errors.Is(err, errNoToken) {
		return status.MCP, err
	}
	cfg, err := config.LoadKeys(at.configPath, "data_dir", "mcpServers")
	if err == nil && slices.ContainsFunc(slices.Collect(maps.Values(cfg.MCPServers)), func(s mcp.ServerConfig) bool { return s.Sandbox }) {
		cfg, err = config.Load(at.configPath) // much of the rest shapes the sandbox
	}
	if err != nil {
		return nil, err
	}
	defer proc.Drain()
	return startServers(ctx, cfg, cfg.MCPServers)
}

// startServers tries each server once, and ends it again.
func startServers(ctx context.Context, cfg *config.Config, servers map[string]mcp.ServerConfig) ([]mcp.Status, error) {
	for name, server := range servers {
		if err := server.Validate(); err != nil {
			return nil, fmt.Errorf("%s: mcpServers.%s: %w", cfg.Path, name, err)
		}
	}
	pool := mcp.NewPool(gateway.MCPTokenDir(cfg), slog.New(slog.DiscardHandler))
	defer pool.Close()
	pool.UseSandbox(gateway.NewShell(cfg).Confine)
	pool.Update(servers)
	if err := pool.Wait(ctx); err != nil {
		return nil, context.Cause(ctx)
	}
	return pool.Status(), nil
}

func logIn(ctx context.Context, at *target, name string) error {
	cfg, err := config.LoadKeys(at.configPath, "data_dir", "mcpServers")
	if err != nil {
		return err
	}
	server, ok := cfg.MCPServers[name]
	if !ok {
		return fmt.Errorf("no MCP server is named %q; the config has %q", name, slices.Sorted(maps.Keys(cfg.MCPServers)))
	}
	err = mcp.Login(ctx, name, server, gateway.MCPTokenDir(cfg), func(link string) {
		fmt.Printf("Open this in a browser on this machine:\n\n  %s\n\n", printable(link))
	})
	if err == nil {
		fmt.Printf("Signed in to %s. A running gateway finds the login by itself.\n", name)
	}
	return err
}
