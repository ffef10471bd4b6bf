package shell_test

import (
	"fmt"
	"log"
	"os"
	"os/exec"
	"testing"

	"go.uber.org/goleak"

	"github.com/pulsegate/pulsegate/internal/nettest"
	"github.com/pulsegate/pulsegate/internal/proc"
	"github.com/pulsegate/pulsegate/internal/proc/sandbox"
)

// machine is a kind of host that the tests can act on.
type machine struct {
	landlock   int // the newest version to use
	namespaces bool
	uid        int
}

const machineVariable = "SHELL_TEST_MACHINE"

func (m machine) String() string { return fmt.Sprint(m.landlock, m.namespaces, m.uid) }

func TestMain(m *testing.M) {
	on := machine{landlock: 99, namespaces: true, uid: 1000}
	_, _ = fmt.Sscan(os.Getenv(machineVariable), &on.landlock, &on.namespaces, &on.uid) // usually it is not set
	nettest.Isolate(on.uid)
	if version, err := sandbox.Landlock(); err == nil {
		sandbox.Landlock = func() (int, error) { return min(version, on.landlock), nil }
	}
	if !on.namespaces {
		if !nettest.Isolated() {
			log.Fatal("no user namespace of its own, in which to refuse further ones")
		}
		if err := os.WriteFile("/proc/sys/user/max_user_namespaces", []byte("0"), 0); err != nil {
			log.Fatal(err)
		}
	}
	goleak.VerifyTestMain(m, goleak.Cleanup(func(code int) {
		proc.Drain()
		os.Exit(code)
	}))
}

func TestOnOtherMachines(t *testing.T) {
	nettest.Need(t)
	needSandbox(t)
	for name, on := range map[string]machine{
		"Ubuntu 22.04, as root": {1, true, 0},
		"Docker on Debian 12":   {2, false, 1000},
		"Ubuntu 24.04":          {4, false, 1000},
		"a new Docker, as root": {99, false, 0},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			cmd := exec.Command(os.Args[0], "-test.run=^TestSandbox", "-test.timeout=5m")
			cmd.Env = append(os.Environ(), machineVariable+"="+on.String())
			if output, err := cmd.CombinedOutput(); err != nil {
				t.Errorf("%v\n%s", err, output)
			}
		})
	}
}
