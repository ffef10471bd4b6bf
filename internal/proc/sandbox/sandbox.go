// Package sandbox turns a policy into the jails that package proc runs programs in.
//
// Every protection comes from Landlock and from the filter of package broker,
// which need no privilege. Where user namespaces are allowed, a jail also has
// its own /tmp, /proc and terminals.
package sandbox

import (
	"net/netip"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/pulsegate/pulsegate/internal/proc/broker"
)

// A jail serves further programs while they follow each other closely, but not for long.
// Rules are bound to files and not to their names, so it does not cover a file that has been replaced since.
const (
	maxPause = time.Second
	maxAge   = 30 * time.Second
)

// Policy says what programs may reach besides their workspace and the system's
// folders. Paths are absolute and clean, and need not exist.
type Policy struct {
	Readable []string
	Writable []string
	// Hidden paths are out of reach even beneath an allowed one. So are the
	// backups and environment files beside a hidden file. Only a program's own
	// workspace is never hidden from it.
	Hidden []string
	// Exposed files are readable even beneath a hidden path.
	Exposed []string

	Servers broker.Servers
	Limits
}

// Limits bound a program with all of its descendants.
type Limits struct {
	Memory int64 // bytes
	Tasks  int   // processes and threads
}

// Sandbox makes jails for one policy. It is safe for concurrent use.
type Sandbox struct {
	policy  Policy
	secrets []string // unreadable like the hidden paths, but their names may show
	grants  []rule

	mu     sync.Mutex
	recent map[string]*Jail // by workspace
}

// New prepares a sandbox. It follows the symbolic links among the allowed paths now, and never again.
func New(policy Policy) *Sandbox {
	s := &Sandbox{policy: policy, recent: map[string]*Jail{}}
	s.secrets = slices.DeleteFunc(privateFiles(resolve("/etc")), func(path string) bool { return slices.Contains(policy.Readable, path) })
	allowed := map[access][]string{read: slices.Concat(systemFolders(), policy.Readable), use: devices(), write: policy.Writable}
	// A program could have left a link in these, to have its target allowed.
	untrusted := slices.Concat(policy.Hidden, policy.Writable)
	for access, paths := range allowed {
		for _, path := range paths {
			if !slices.ContainsFunc(untrusted, func(dir string) bool { return beneath(path, dir) }) {
				s.grants = append(s.grants, rule{resolve(path), access})
			}
		}
	}
	s.grants = withoutRepeats(s.grants)
	return s
}

// Jail is the sandbox of one workspace.
type Jail struct {
	Workspace string // with no symbolic link in it
	Limits

	rules    []rule
	hidden   []string // folders
	servers  broker.Servers
	temp     string
	tempInfo os.FileInfo
	made     time.Time
	unused   *time.Timer
}

// Jail returns the jail of a workspace. Its folder temp, a relative path, stands in for /tmp and /dev/shm.
func (s *Sandbox) Jail(workspace, temp string) (*Jail, error) {
	info, err := os.Lstat(workspace + "/" + temp)
	if err != nil {
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if j := s.recent[workspace]; j != nil && os.SameFile(j.tempInfo, info) && time.Since(j.made) < maxAge {
		j.unused.Reset(maxPause)
		return j, nil
	}
	j := &Jail{Workspace: resolve(workspace), Limits: s.policy.Limits, servers: s.policy.Servers, tempInfo: info, made: time.Now()}
	j.temp = j.Workspace + "/" + temp
	j.rules = append(s.withoutHidden(slices.Concat(s.grants, worktree(j.Workspace))), rule{j.Workspace, write})
	for _, path := range s.policy.Exposed {
		j.rules = append(j.rules, rule{resolve(path), read})
	}
	for _, path := range s.policy.Hidden {
		if info, err := os.Stat(path); err == nil && info.IsDir() {
			j.hidden = append(j.hidden, resolve(path))
		}
	}
	s.recent[workspace] = j
	j.unused = time.AfterFunc(maxPause, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		if s.recent[workspace] == j {
			delete(s.recent, workspace)
		}
	})
	return j, nil
}

// Server returns where to connect if a program of the workspace listens for a loopback address.
func Server(workspace string, to netip.AddrPort) (netip.AddrPort, bool) {
	return broker.Server(resolve(workspace), to)
}
