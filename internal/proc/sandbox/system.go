package sandbox

import (
	"io/fs"
	"path/filepath"
	"syscall"
)

// systemFolders are what every program may read and run.
func systemFolders() []string {
	resolver := resolve("/etc/resolv.conf")
	if dir := filepath.Dir(resolver); beneath(dir, "/run") {
		resolver = dir // its keeper replaces the file whenever the network changes
	}
	return []string{
		"/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/opt", "/snap", "/nix/store",
		"/etc", "/etc/hosts", resolver, "/var/lib/dpkg",
		// The rest of /sys shows root the firmware's settings and the kernel's traces.
		"/sys/block", "/sys/bus", "/sys/class", "/sys/dev", "/sys/devices", "/sys/fs/cgroup", "/sys/kernel/mm", "/sys/module",
	}
}

// devices are what every program may use. The last two lead only to terminals of its own.
func devices() []string {
	return []string{"/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/ptmx", "/dev/tty"}
}

// privateFiles returns what is closed to others in a folder, and yet open to the
// gateway's user. Only that user's identity protects it, which programs share.
func privateFiles(dir string) (paths []string) {
	const mayRead = 0o4 // both for others in a mode, and for access(2)
	_ = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.Type() == fs.ModeSymlink {
			return nil //nolint:nilerr // what cannot be listed is closed to programs too
		}
		if info, err := entry.Info(); err != nil || info.Mode()&mayRead != 0 {
			return nil //nolint:nilerr // it is gone
		}
		if syscall.Access(path, mayRead) == nil {
			paths = append(paths, path)
		}
		if entry.IsDir() {
			return fs.SkipDir
		}
		return nil
	})
	return paths
}
