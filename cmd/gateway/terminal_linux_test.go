package main_test

import (
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"testing"

	"golang.org/x/sys/unix"
)

// inTerminal starts a command on a pseudo-terminal, and returns its keyboard.
func (m *machine) inTerminal(args ...string) (p *process, press func(keys string)) {
	outside, err := os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0)
	if err != nil {
		m.t.Skip("there are no pseudo-terminals:", err)
	}
	must(m.t, unix.IoctlSetPointerInt(int(outside.Fd()), unix.TIOCSPTLCK, 0))
	number, err := unix.IoctlGetInt(int(outside.Fd()), unix.TIOCGPTN)
	must(m.t, err)
	inside, err := os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|unix.O_NOCTTY, 0)
	must(m.t, err)
	defer inside.Close()

	var copying sync.WaitGroup
	m.t.Cleanup(func() { copying.Wait(); outside.Close() })
	p = m.command("", args...)
	p.Stdin, p.Stdout = inside, inside
	must(m.t, p.Start())
	copying.Go(func() { _, _ = io.Copy(&p.stdout, outside) })
	return p, func(keys string) {
		_, err := outside.WriteString(keys)
		must(m.t, err)
	}
}

func TestInATerminal(t *testing.T) {
	m := newMachine(t, needsApproval)
	g, _ := m.inTerminal("serve")
	g.await("/#token=")
	m.run(0, "ask -s main earlier")

	chat, press := m.inTerminal("chat")
	turns := func(n int) {
		t.Helper()
		eventually(t, chat, func() bool { return len(m.model.Requests()) == n })
	}
	lastSaid := func(want string) {
		t.Helper()
		all := m.model.Requests()
		if messages := all[len(all)-1].Messages; !strings.HasSuffix(messages[len(messages)-1].Text(), want) {
			t.Errorf("the model got %q, not %q", messages[len(messages)-1].Text(), want)
		}
	}
	chat.await("> earlier")
	chat.await("ok")
	press("\x1b[A, again\r")
	turns(2)
	lastSaid("earlier, again")

	press("\x1b[200~one\r\ntwo\x1b[201~\\\rthree\r")
	turns(3)
	lastSaid("one\ntwo\nthree")

	press(execCall + "\r")
	chat.await("Allow the call to exec?")
	press("y\r")
	turns(5)
	lastSaid("42\n")

	press("@hang[]\r")
	chat.await("partial")
	press("/status\r")
	chat.await("a turn is running")
	press("never sent\x03")
	chat.await("(stopped)")
	press("\x04")
	chat.ends(0)
}
