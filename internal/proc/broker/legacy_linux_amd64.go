package broker

import "golang.org/x/sys/unix"

// legacyRules cover the older forms of calls, which newer architectures lack.
func legacyRules(host Host) []rule {
	all := []rule{
		ask(change(byPath(0), setMode(1))).on(unix.SYS_CHMOD),
		ask(change(byPath(0), setOwner(1))).on(unix.SYS_CHOWN),
		ask(change(byPath(unix.AT_SYMLINK_NOFOLLOW), setOwner(1))).on(unix.SYS_LCHOWN),
		ask(change(byPath(0), setTimes(1, seconds))).on(unix.SYS_UTIME),
		ask(change(byPath(0), setTimes(1, microseconds))).on(unix.SYS_UTIMES),
		ask(change(byPathAt(noFlags), setTimes(2, microseconds))).on(unix.SYS_FUTIMESAT),
		ask(func(s *session, c *call) error { return s.newWatcher(c, 0) }).on(unix.SYS_INOTIFY_INIT),
	}
	if host.Landlock < landlockTruncate {
		all = append(all, truncatingOpens(unix.SYS_OPEN, 1)...)
	}
	if !host.Isolated {
		all = append(all, ask(open(0)).on(unix.SYS_OPEN, readsFile(1)), ask(unlink(0)).on(unix.SYS_UNLINK), ask(link(0, 1)).on(unix.SYS_LINK))
	}
	return all
}
