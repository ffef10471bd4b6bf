package proc

import (
	"fmt"
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/pulsegate/pulsegate/internal/proc/sandbox"
)

// MachineMemory returns the bytes of memory that the machine, or the gateway's container, has.
func MachineMemory() int64 {
	var machine unix.Sysinfo_t
	_ = unix.Sysinfo(&machine) // it fails only for a bad pointer
	total := int64(machine.Totalram) * int64(machine.Unit)
	text, _ := os.ReadFile("/sys/fs/cgroup/memory.max") // only a container has it
	if limit, err := strconv.ParseInt(strings.TrimSpace(string(text)), 10, 64); err == nil {
		return min(total, limit)
	}
	return total
}

// checkLimits adds up what a supervisor's descendants use. Only a cgroup could have the
// kernel do so, and an ordinary user often has none. Processes that end meanwhile count as nothing.
func checkLimits(supervisor int, limits sandbox.Limits) error {
	_, family := threadsAndChildren(strconv.Itoa(supervisor))
	tasks := 0
	var alive []string // a thread of each process, since one whose first has ended shows no memory
	for i := 0; i < len(family); i++ {
		threads, children := threadsAndChildren(family[i])
		if tasks += len(threads); tasks > limits.Tasks {
			return fmt.Errorf("%w, %d", ErrTasks, limits.Tasks)
		}
		family = append(family, children...)
		alive = append(alive, threads[max(0, len(threads)-1):]...)
	}
	if sum(alive, resident) > limits.Memory && sum(alive, proportional) > limits.Memory {
		return fmt.Errorf("%w, %d MB", ErrMemory, limits.Memory>>20)
	}
	return nil
}

// threadsAndChildren returns ids, the first thread's first.
func threadsAndChildren(pid string) (threads, children []string) {
	if dir, err := os.Open("/proc/" + pid + "/task"); err == nil {
		threads, _ = dir.Readdirnames(0)
		dir.Close()
	}
	for _, thread := range threads {
		list, _ := os.ReadFile("/proc/" + pid + "/task/" + thread + "/children")
		children = append(children, strings.Fields(string(list))...)
	}
	return threads, children
}

func sum(pids []string, bytesOf func(pid string) int64) (total int64) {
	for _, pid := range pids {
		total += bytesOf(pid)
	}
	return total
}

// resident is cheap to learn, but counts a page for each process that shares it.
func resident(pid string) int64 {
	text, _ := os.ReadFile("/proc/" + pid + "/status")
	return bytesIn(string(text), "RssAnon", "RssShmem", "VmSwap")
}

// proportional divides shared pages among their processes, unless the process keeps its maps from the gateway.
func proportional(pid string) int64 {
	text, err := os.ReadFile("/proc/" + pid + "/smaps_rollup")
	if err != nil {
		return resident(pid)
	}
	return bytesIn(string(text), "Pss_Anon", "Pss_Shmem", "SwapPss")
}

// bytesIn adds up some lines of a file in /proc.
func bytesIn(text string, lines ...string) (total int64) {
	for _, line := range lines {
		var kB int64
		_, rest, _ := strings.Cut(text, "\n"+line+":")
		_, _ = fmt.Sscan(rest, &kB)
		total += kB << 10
	}
	return total
}
