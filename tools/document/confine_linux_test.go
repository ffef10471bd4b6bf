package document

import (
	"errors"
	"io/fs"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	landlock "github.com/landlock-lsm/go-landlock/landlock/syscall"
)

// Confinement is for good, so the test runs itself again in a process of its own.
func TestAConfinedWorkerReachesNoFileOrPort(t *testing.T) {
	abi, err := landlock.LandlockGetABIVersion()
	if err != nil {
		t.Skip("the kernel has no Landlock")
	}
	if dir := os.Getenv("CONFINED_DIR"); dir != "" {
		tryToGetOut(t, dir, abi >= 4)
		return
	}
	child := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	child.Env = []string{"CONFINED_DIR=" + t.TempDir(), "GORACE=atexit_sleep_ms=0"}
	if output, err := child.CombinedOutput(); err != nil {
		t.Errorf("%v: %s", err, output)
	}
}

func tryToGetOut(t *testing.T, dir string, coversTCP bool) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	secret := filepath.Join(dir, "secret")
	if err := errors.Join(os.WriteFile(secret, nil, 0o600), confine()); err != nil {
		t.Fatal(err)
	}
	if _, err := os.ReadFile(secret); !errors.Is(err, fs.ErrPermission) {
		t.Errorf("reading a file gave %v", err)
	}
	if err := os.WriteFile(filepath.Join(dir, "new"), nil, 0o600); !errors.Is(err, fs.ErrPermission) {
		t.Errorf("writing a file gave %v", err)
	}
	if _, err := net.Dial("tcp", listener.Addr().String()); coversTCP && !errors.Is(err, fs.ErrPermission) {
		t.Errorf("connecting gave %v", err)
	}
}
