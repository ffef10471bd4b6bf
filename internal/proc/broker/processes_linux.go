package broker

import (
	"os"
	"slices"
	"strconv"

	"golang.org/x/sys/unix"
)

// ownProcess lets a call go on if an argument is the id of one of the program's
// processes, or the negated id of one of its groups. A number cannot change after the check.
func ownProcess(arg int) handler {
	return func(s *session, c *call) error {
		proc := c.proc("root/proc/") // in which ids mean what they mean to the caller
		switch id := c.int(arg); {
		case id == 0:
			return errProceed
		case id > 0:
			return s.checkProcess(proc, id)
		case id < -1:
			return s.checkGroup(proc, -id)
		}
		return unix.EPERM
	}
}

// checkProcess returns errProceed for a descendant of the supervisor, which adopts all orphans.
func (s *session) checkProcess(proc string, id int) error {
	parentOf := func(id int) int { return field(proc+strconv.Itoa(id)+"/status", "PPid") }
	for range 3 { // an ancestor may end on the way
		ancestor := parentOf(id)
		if ancestor < 0 {
			return unix.ESRCH
		}
		for ancestor > 0 && ancestor != s.supervisor {
			ancestor = parentOf(ancestor)
		}
		if ancestor > 0 {
			return errProceed
		}
	}
	return unix.EPERM
}

// checkGroup looks at one member. A group lies within a session, and the program has sessions of its own.
func (s *session) checkGroup(proc string, group int) error {
	isMember := func(name string) bool { return field(proc+name+"/status", "NSpgid") == group }
	if isMember(strconv.Itoa(group)) {
		return s.checkProcess(proc, group)
	}
	entries, _ := os.ReadDir(proc) // the caller may be gone
	i := slices.IndexFunc(entries, func(e os.DirEntry) bool { return isNumber(e.Name()) && isMember(e.Name()) })
	if i < 0 {
		return unix.ESRCH
	}
	member, _ := strconv.Atoi(entries[i].Name())
	return s.checkProcess(proc, member)
}

func isNumber(name string) bool {
	_, err := strconv.ParseUint(name, 10, 31)
	return err == nil
}
