package sandbox

import (
	"errors"
	"os"

	landlock "github.com/landlock-lsm/go-landlock/landlock/syscall"
	"golang.org/x/sys/unix"
)

const (
	readRights = landlock.AccessFSExecute | landlock.AccessFSReadFile | landlock.AccessFSReadDir
	// fileRights are those that a rule on anything but a folder can give.
	fileRights = landlock.AccessFSExecute | landlock.AccessFSReadFile | landlock.AccessFSWriteFile |
		landlock.AccessFSTruncate | landlock.AccessFSIoctlDev | landlock.AccessFSResolveUnix
	firstRights = landlock.AccessFSMakeSym<<1 - 1 // all that version 1 knows
)

// additions are what later versions of Landlock control. Package broker does without each of them but the first.
var additions = [...]struct {
	version        int
	rights, scopes uint64
}{
	{2, landlock.AccessFSRefer, 0},
	{3, landlock.AccessFSTruncate, 0},
	{5, landlock.AccessFSIoctlDev, 0},
	{6, 0, landlock.ScopeSignal | landlock.ScopeAbstractUnixSocket},
	{9, landlock.AccessFSResolveUnix, 0},
}

// Landlock returns the kernel's version of Landlock. Tests replace it to act as on an older kernel.
var Landlock = landlock.LandlockGetABIVersion

func handledBy(version int) landlock.RulesetAttr {
	handled := landlock.RulesetAttr{HandledAccessFS: firstRights}
	for _, addition := range additions {
		if version >= addition.version {
			handled.HandledAccessFS |= addition.rights
			handled.Scoped |= addition.scopes
		}
	}
	return handled
}

func (a access) rights(version int) uint64 {
	all := handledBy(version).HandledAccessFS
	return [...]uint64{list: landlock.AccessFSReadDir, read: readRights, use: all, write: all}[a]
}

func newRuleset(rules []rule, version int) (int, error) {
	handled := handledBy(version)
	fd, err := landlock.LandlockCreateRuleset(&handled, 0)
	if err != nil {
		return 0, os.NewSyscallError("landlock_create_ruleset", err)
	}
	for _, r := range rules {
		if err := allow(fd, r.path, r.access.rights(version)); err != nil {
			unix.Close(fd)
			return 0, &os.PathError{Op: "allow", Path: r.path, Err: err}
		}
	}
	return fd, nil
}

// allow skips a path that the gateway cannot reach itself, or that has become a link.
func allow(ruleset int, path string, rights uint64) error {
	fd, err := unix.Openat2(unix.AT_FDCWD, path, &unix.OpenHow{Flags: unix.O_PATH | unix.O_CLOEXEC, Resolve: unix.RESOLVE_NO_SYMLINKS})
	if errors.Is(err, unix.ENOENT) || errors.Is(err, unix.ENOTDIR) || errors.Is(err, unix.EACCES) || errors.Is(err, unix.ELOOP) {
		return nil
	} else if err != nil {
		return err
	}
	defer unix.Close(fd)
	var stat unix.Stat_t
	if err := unix.Fstat(fd, &stat); err != nil {
		return err
	}
	if stat.Mode&unix.S_IFMT != unix.S_IFDIR {
		rights &= fileRights
	}
	if rights == 0 {
		return nil
	}
	return landlock.LandlockAddPathBeneathRule(ruleset, &landlock.PathBeneathAttr{AllowedAccess: rights, ParentFd: fd}, 0)
}
