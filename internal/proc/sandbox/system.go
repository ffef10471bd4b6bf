package sandbox

import (
	"os"
	"path/filepath"
)

// systemFolders are what every program may read and run.
func systemFolders() []string {
	resolver := resolve("/etc/resolv.conf")
	if dir := filepath.Dir(resolver); beneath(dir, "/run") {
		resolver = dir // its keeper replaces the file whenever the network changes
	}
	return []string{
		"/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/opt", "/snap", "/nix/store",
		"/etc", "/etc/hosts", resolver, "/var/lib/dpkg", "/sys",
	}
}

// devices are what every program may use. The last two lead only to terminals of its own.
func devices() []string {
	return []string{"/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/ptmx", "/dev/tty"}
}

// rootSecrets are the parts of /etc that only their owner's identity protects,
// which is no protection when the gateway is root.
func rootSecrets() (paths []string) {
	if os.Geteuid() != 0 {
		return nil
	}
	const othersMayRead = 0o004
	for _, pattern := range []string{"/etc/*", "/etc/ssh/*", "/etc/ssl/*", "/etc/pki/tls/private/*", "/etc/letsencrypt/*"} {
		matches, _ := filepath.Glob(pattern)
		for _, path := range matches {
			if info, err := os.Lstat(path); err == nil && info.Mode()&othersMayRead == 0 {
				paths = append(paths, resolve(path))
			}
		}
	}
	return paths
}
