package broker

import (
	"slices"

	"golang.org/x/sys/unix"
)

// newestCall is the last that these rules were written for. Later ones seem not to exist.
const newestCall = unix.SYS_MSEAL

// The versions of Landlock that take work from the broker.
const (
	landlockTruncate = 3
	landlockSignals  = 6
)

// rules go through what a process may do to other processes and to files of the same user, kind by kind.
// Tracing a process, or reading its memory, is not among them: every version of Landlock refuses that.
func rules(host Host) []rule {
	all := slices.Concat(kernelRules(), networkRules(), attributeRules(), watchRules(), schedulingRules())
	if host.Landlock < landlockTruncate {
		all = append(all, truncateRules()...)
	}
	if host.Landlock < landlockSignals {
		all = append(all, signalRules()...)
	}
	all = append(all, legacyRules(host)...)
	if !host.Isolated {
		all = append(all, sharedHostRules()...)
	}
	return all
}

// kernelRules refuse what would get around the other rules, and what belongs to the user as a whole.
func kernelRules() []rule {
	const namespaces = unix.CLONE_NEWUSER | unix.CLONE_NEWNS | unix.CLONE_NEWPID | unix.CLONE_NEWNET |
		unix.CLONE_NEWIPC | unix.CLONE_NEWUTS | unix.CLONE_NEWCGROUP
	denied := refuse(unix.EPERM)
	return slices.Concat(
		// A filter cannot see the arguments of these. Programs fall back on older calls.
		refuse(unix.ENOSYS).onAll(unix.SYS_IO_URING_SETUP, unix.SYS_CLONE3),
		denied.onAll(unix.SYS_SETNS, unix.SYS_BPF, unix.SYS_PERF_EVENT_OPEN, unix.SYS_USERFAULTFD, unix.SYS_SYSLOG,
			unix.SYS_KEYCTL, unix.SYS_ADD_KEY, unix.SYS_REQUEST_KEY, unix.SYS_FANOTIFY_INIT),
		[]rule{
			denied.on(unix.SYS_CLONE, anyBit(0, namespaces)),
			denied.on(unix.SYS_UNSHARE, anyBit(0, namespaces)),
			denied.on(unix.SYS_SECCOMP, is(0, unix.SECCOMP_SET_MODE_FILTER), anyBit(1, unix.SECCOMP_FILTER_FLAG_NEW_LISTENER)),
			denied.on(unix.SYS_IOCTL, is(1, unix.TIOCSTI)),
			refuse(0).on(unix.SYS_PRCTL, is(0, unix.PR_SET_DUMPABLE), is(1, 0)), // or the broker could not read its arguments
		})
}

// networkRules leave only sockets that cannot name a peer but by connect and listen, and routing's own.
func networkRules() []rule {
	unsupported := refuse(unix.EPROTONOSUPPORT)
	return []rule{
		allow.on(unix.SYS_SOCKET, is(0, unix.AF_NETLINK), is(2, unix.NETLINK_ROUTE)),
		ask((*session).socket).on(unix.SYS_SOCKET),
		allow.on(unix.SYS_SOCKETPAIR, is(0, unix.AF_UNIX), bits(1, socketType, unix.SOCK_STREAM)),
		allow.on(unix.SYS_SOCKETPAIR, is(0, unix.AF_UNIX), bits(1, socketType, unix.SOCK_SEQPACKET)),
		unsupported.on(unix.SYS_SOCKETPAIR),
		ask((*session).bind).on(unix.SYS_BIND),
		ask((*session).listen).on(unix.SYS_LISTEN),
		ask((*session).connect).on(unix.SYS_CONNECT),
		refuse(unix.EOPNOTSUPP).on(unix.SYS_SENDTO, anyBit(3, unix.MSG_FASTOPEN)),
		refuse(unix.EOPNOTSUPP).on(unix.SYS_SENDMSG, anyBit(2, unix.MSG_FASTOPEN)),
		refuse(unix.EOPNOTSUPP).on(unix.SYS_SENDMMSG, anyBit(3, unix.MSG_FASTOPEN)),
		refuse(0).on(unix.SYS_SETSOCKOPT, is(1, unix.SOL_TCP), is(2, unix.TCP_FASTOPEN_CONNECT)), // it would connect long after the check
		// The first would share another program's port, and the others send packets by a route of their own.
		refuse(0).on(unix.SYS_SETSOCKOPT, is(1, unix.SOL_SOCKET), is(2, unix.SO_REUSEPORT)),
		refuse(unix.EPERM).on(unix.SYS_SETSOCKOPT, is(1, unix.SOL_IP), is(2, unix.IP_OPTIONS)),
		refuse(unix.EPERM).on(unix.SYS_SETSOCKOPT, is(1, unix.SOL_IPV6), is(2, unix.IPV6_RTHDR)),
		refuse(unix.EPERM).on(unix.SYS_SETSOCKOPT, is(1, unix.SOL_IPV6), is(2, unix.IPV6_2292PKTOPTIONS)),
	}
}

// attributeRules cover what owning a file allows without opening it for writing.
func attributeRules() []rule {
	all := slices.Concat([]rule{
		ask(change(byFD, setMode(1))).on(unix.SYS_FCHMOD),
		ask(change(byPathAt(noFlags), setMode(2))).on(unix.SYS_FCHMODAT),
		ask(change(byPathAt(3), setMode(2))).on(unix.SYS_FCHMODAT2),
		ask(change(byFD, setOwner(1))).on(unix.SYS_FCHOWN),
		ask(change(byPathAt(4), setOwner(2))).on(unix.SYS_FCHOWNAT),
		ask(change(byPathAt(3), setTimes(2, nanoseconds))).on(unix.SYS_UTIMENSAT),
		refuse(unix.EPERM).on(unix.SYS_FCNTL, is(1, unix.F_SETLEASE)), // it would stall others who open the file
		allow.on(unix.SYS_IOCTL, is(1, unix.FICLONE)),
		allow.on(unix.SYS_IOCTL, is(1, unix.FICLONERANGE)),
		allow.on(unix.SYS_IOCTL, is(1, unix.FS_IOC_GETFLAGS)),
	}, refuse(unix.EOPNOTSUPP).onAll(unix.SYS_SETXATTR, unix.SYS_LSETXATTR, unix.SYS_FSETXATTR,
		unix.SYS_REMOVEXATTR, unix.SYS_LREMOVEXATTR, unix.SYS_FREMOVEXATTR,
		unix.SYS_GETXATTR, unix.SYS_LGETXATTR, unix.SYS_LISTXATTR, unix.SYS_LLISTXATTR)) // Landlock does not guard reading them
	// The families of ioctl that file systems have: general flags, versions, XFS, FAT, Btrfs, F2FS, ZFS, Ceph and bcachefs.
	for _, family := range []uint32{'f', 'v', 'X', 'r', 0x94, 0xf5, 0x83, 0x97, 0xbc} {
		all = append(all, refuse(unix.ENOTTY).on(unix.SYS_IOCTL, bits(1, 0xff00, family<<8)))
	}
	return all
}

// watchRules cover learning what happens in a folder without opening it.
func watchRules() []rule {
	return []rule{
		ask(func(s *session, c *call) error { return s.newWatcher(c, c.int(0)) }).on(unix.SYS_INOTIFY_INIT1),
		ask((*session).watch).on(unix.SYS_INOTIFY_ADD_WATCH),
	}
}

// schedulingRules cover the limits, priority and placement of other processes.
func schedulingRules() (all []rule) {
	for _, call := range []uint32{unix.SYS_PRLIMIT64, unix.SYS_SCHED_SETAFFINITY, unix.SYS_SCHED_SETSCHEDULER, unix.SYS_SCHED_SETPARAM, unix.SYS_SCHED_SETATTR} {
		all = append(all, ask(ownProcess(0)).on(call, isNot(0, 0)))
	}
	const ioprioProcess = 1
	for _, c := range [][2]uint32{{unix.SYS_SETPRIORITY, unix.PRIO_PROCESS}, {unix.SYS_IOPRIO_SET, ioprioProcess}} {
		call, process := c[0], int64(c[1])
		all = append(all, refuse(unix.EPERM).on(call, isNot(0, process)), ask(ownProcess(1)).on(call, isNot(1, 0)))
	}
	return all
}

func truncateRules() []rule {
	return append(truncatingOpens(unix.SYS_OPENAT, 2),
		ask(change(byPath(0), setSize(1))).on(unix.SYS_TRUNCATE),
		refuse(unix.ENOSYS).on(unix.SYS_OPENAT2))
}

// truncatingOpens refuse to truncate a file that is not opened for writing.
func truncatingOpens(call uint32, flags int) []rule {
	return []rule{
		refuse(unix.EACCES).on(call, bits(flags, unix.O_TRUNC|unix.O_ACCMODE, unix.O_TRUNC|unix.O_RDONLY)),
		refuse(unix.EACCES).on(call, bits(flags, unix.O_TRUNC|unix.O_ACCMODE, unix.O_TRUNC|unix.O_ACCMODE)),
	}
}

// signalRules cover sending a signal, and having a file send one.
func signalRules() []rule {
	const fioSetOwn = 0x8901
	return slices.Concat(
		[]rule{allow.on(unix.SYS_TGKILL, is(2, int64(unix.SIGURG)))}, // Go's runtime sends many, and others ignore them
		ask(ownProcess(0)).onAll(unix.SYS_KILL, unix.SYS_TKILL, unix.SYS_TGKILL, unix.SYS_RT_SIGQUEUEINFO, unix.SYS_RT_TGSIGQUEUEINFO),
		[]rule{
			refuse(unix.ENOSYS).on(unix.SYS_PIDFD_SEND_SIGNAL),
			ask(ownProcess(2)).on(unix.SYS_FCNTL, is(1, unix.F_SETOWN)),
			refuse(unix.EPERM).on(unix.SYS_FCNTL, is(1, unix.F_SETOWN_EX)),
			refuse(unix.EPERM).on(unix.SYS_IOCTL, is(1, fioSetOwn)),
			refuse(unix.EPERM).on(unix.SYS_IOCTL, is(1, unix.SIOCSPGRP)),
		})
}

// sharedHostRules stand in for namespaces. Landlock denies /proc, /dev/shm and
// /dev/pts, and the broker hands a program its own part of each.
func sharedHostRules() []rule {
	return append(
		refuse(unix.ENOSYS).onAll(unix.SYS_SHMGET, unix.SYS_SHMAT, unix.SYS_SHMCTL, unix.SYS_SEMGET, unix.SYS_SEMOP, unix.SYS_SEMTIMEDOP,
			unix.SYS_SEMCTL, unix.SYS_MSGGET, unix.SYS_MSGSND, unix.SYS_MSGRCV, unix.SYS_MSGCTL, unix.SYS_MQ_OPEN, unix.SYS_MQ_UNLINK),
		ask(open(1)).on(unix.SYS_OPENAT, is(0, unix.AT_FDCWD), readsFile(2)),
		ask(unlink(1)).on(unix.SYS_UNLINKAT, is(0, unix.AT_FDCWD), is(2, 0)),
		ask(link(1, 3)).on(unix.SYS_LINKAT, is(0, unix.AT_FDCWD)),
		ask((*session).openTerminal).on(unix.SYS_IOCTL, is(1, unix.TIOCGPTPEER)))
}

func readsFile(flags int) test { return bits(flags, unix.O_WRONLY|unix.O_DIRECTORY|unix.O_PATH, 0) }
