//go:build linux && cluster

package soak_test

import (
	"strings"
	"syscall"
	"testing"
	"time"

	gt "github.com/pulsegate/pulsegate/internal/gatewaytest"
)

func TestClusterRefusesANodeWithOtherWorkspaces(t *testing.T) {
	c := newCluster(t, shortLease)
	config := M{"cluster": c.block, "users": M{"guest": M{}}} // so the default workspaces, in each data_dir, is in use
	c.start(config)
	other := c.prepare(config)
	other.WriteConfig()

	var output strings.Builder
	serve := other.Command("serve", "--config", other.ConfigPath)
	serve.Stderr = &output
	gt.Must(t, serve.Start())
	defer time.AfterFunc(time.Minute, func() { _ = serve.Process.Signal(syscall.SIGTERM) }).Stop()
	err := serve.Wait()
	gt.Check(t, err != nil && strings.Contains(output.String(), "must share their workspaces: workspaces: files made here in "+other.Dir),
		"the second node was not refused with the cause: %v: %s", err, &output)
	t.Log(&output)
}
