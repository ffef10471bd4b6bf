package sandbox

import (
	"os"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/pulsegate/pulsegate/internal/proc/broker"
	"github.com/pulsegate/pulsegate/internal/proc/supervisor"
)

// Confinement returns what a new supervisor of the jail is to enter. The caller closes its ruleset.
func (j *Jail) Confinement(host broker.Host) (c supervisor.Confinement, err error) {
	c = supervisor.Confinement{Filter: string(broker.Filter(host)), UID: os.Geteuid(), GID: os.Getegid()}
	// The kernel's limit only has to stop a fork bomb until the program is found to be over its own.
	c.MaxTasks = 2*uint64(j.Tasks) + 64
	rules := j.rules
	if host.Isolated {
		c.Mounts = j.mounts(host.Landlock)
	} else {
		rules = append(slices.Clone(rules), rule{"/proc", list})
		var machine unix.Sysinfo_t
		if err := unix.Sysinfo(&machine); err != nil {
			return c, os.NewSyscallError("sysinfo", err)
		}
		c.MaxTasks += uint64(machine.Procs) // here it counts all that the user runs
	}
	c.Ruleset, err = newRuleset(rules, host.Landlock)
	return c, err
}

// Scope returns what the broker is to take for the jail's own.
func (j *Jail) Scope(host broker.Host) broker.Scope {
	scope := broker.Scope{Host: host, Workspace: j.Workspace, Servers: j.servers}
	for _, r := range j.rules {
		switch r.access {
		case read:
			scope.Readable = append(scope.Readable, r.path)
		case write:
			scope.Writable = append(scope.Writable, r.path)
		case list, use:
		}
	}
	if host.Isolated {
		scope.Writable = append(scope.Writable, j.replaced()...)
	} else if !j.grants("/dev/shm") {
		scope.Shared = j.temp
	}
	scope.Readable = append(scope.Readable, scope.Writable...)
	return scope
}

// replaced returns the machine's shared folders that the jail has its own of. The policy may ask for the real ones.
func (j *Jail) replaced() []string {
	return slices.DeleteFunc([]string{resolve("/tmp"), resolve("/dev/shm")}, func(dir string) bool {
		_, err := os.Stat(dir)
		return err != nil || j.temp == "" || j.grants(dir)
	})
}

func (j *Jail) grants(path string) bool {
	return slices.ContainsFunc(j.rules, func(r rule) bool { return r.access != list && (rule{path: path}).within(r.path) })
}

// mounts cover the shared and the hidden folders, and then bring back what is allowed beneath them.
func (j *Jail) mounts(version int) []supervisor.Mount {
	mounts := []supervisor.Mount{
		{Type: "proc", Target: "/proc", Rights: read.rights(version)},
		{Type: "devpts", Options: "newinstance,ptmxmode=0666,mode=0600,max=256", Target: "/dev/pts", Rights: use.rights(version)},
	}
	covered := j.replaced()
	for _, dir := range covered {
		mounts = append(mounts, supervisor.Mount{Source: j.temp, Target: dir, Rights: write.rights(version)})
	}
	isCovered := func(path string) bool { return slices.ContainsFunc(covered, rule{path: path}.within) }
	for _, dir := range slices.Sorted(slices.Values(j.hidden)) {
		if !isCovered(dir) && !j.grants(dir) {
			covered = append(covered, dir)
			mounts = append(mounts, supervisor.Mount{Type: "tmpfs", Options: "mode=0700", Target: dir})
		}
	}
	for _, r := range withoutRepeats(slices.Clone(j.rules)) {
		if info, err := os.Lstat(r.path); err == nil && info.Mode().Type() != os.ModeSymlink && r.access != list && isCovered(r.path) {
			mounts = append(mounts, supervisor.Mount{Source: r.path, Target: r.path, ReadOnly: r.access == read})
		}
	}
	return mounts
}
