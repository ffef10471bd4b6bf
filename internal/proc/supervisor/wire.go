package supervisor

import (
	"errors"
	"strconv"
	"syscall"
	"unsafe"
)

// The gateway and a supervisor talk over a socket, in 64-bit words. Each message
// of the gateway starts with an expiry, in Unix milliseconds. If files come with
// it, an [Order] or a [Confinement] follows. Closing the gateway's side is the
// stop. The supervisor sends reports, each a [Kind] and a value.
const (
	NoExpiry  = 0
	Terminate = -1 // in place of an expiry: send SIGTERM to the program's process group
	confine   = -2 // in place of an expiry: a Confinement follows

	controlFD = 3
	marker    = "PULSEGATE_SUPERVISOR"
	wordSize  = 8
)

// Env is the environment that makes a process a supervisor. One CPU makes the runtime start sooner.
func Env() []string { return []string{marker + "=1", "GOMAXPROCS=1"} }

// Order says what to run.
type Order struct {
	Dir   string
	Argv  []string // starts with the program's path
	Env   []string
	Files []int // input, output and error output
}

// Confinement holds for all of a supervisor's programs. It comes before the first order.
type Confinement struct {
	Ruleset  int    // Landlock's, and this supervisor's alone
	Filter   string // seccomp's instructions
	MaxTasks uint64 // the kernel's limit on the user's processes and threads
	// If there are mounts, the supervisor is the first process of new namespaces, and takes these ids in them.
	UID, GID int
	Mounts   []Mount
}

// Mount puts a file system, or else the file or folder Source, at Target.
type Mount struct {
	Type, Options  string
	Source, Target string // with no symbolic link in them
	ReadOnly       bool
	Rights         uint64 // what the ruleset is to allow there, if anything
}

// Kind is the subject of a report.
type Kind int64

// The kinds of report. Exited and those after it are a program's last.
const (
	Confined  Kind = iota // with the file on which the filter's notifications arrive
	Started               // value: the program's process group
	Leftovers             // there were processes to kill
	Failed                // value: the errno that kept the program, or the confinement, from starting
	Exited                // value: the wait status; the supervisor awaits another order
	Stopped
	Expired
	Survivors // some processes could not be killed
)

// AppendWord appends the wire form of a number.
func AppendWord(p []byte, word int64) []byte {
	return append(p, bytesOf(&word)...)
}

func bytesOf(word *int64) []byte { return (*[wordSize]byte)(unsafe.Pointer(word))[:] }

// Encode returns the message that gives the order, and its control data.
func (o Order) Encode(expiry int64) (message, control []byte) {
	fields := append([]string{o.Dir, strconv.Itoa(len(o.Argv))}, o.Argv...)
	return encode(expiry, append(fields, o.Env...)), syscall.UnixRights(o.Files...)
}

func decodeOrder(m message) *Order {
	env := 2 + number(m.fields[1])
	return &Order{Dir: m.fields[0], Argv: m.fields[2:env], Env: m.fields[env:], Files: m.files}
}

// Encode returns the message that gives the confinement, and its control data.
func (c Confinement) Encode() (message, control []byte) {
	fields := []string{c.Filter, strconv.FormatUint(c.MaxTasks, 10), strconv.Itoa(c.UID), strconv.Itoa(c.GID)}
	for _, m := range c.Mounts {
		fields = append(fields, m.Type, m.Options, m.Source, m.Target, strconv.FormatBool(m.ReadOnly), strconv.FormatUint(m.Rights, 10))
	}
	return encode(confine, fields), syscall.UnixRights(c.Ruleset)
}

func decodeConfinement(m message) *Confinement {
	f := m.fields
	c := &Confinement{Ruleset: m.files[0], Filter: f[0], MaxTasks: number(f[1]), UID: int(number(f[2])), GID: int(number(f[3]))}
	for f = f[4:]; len(f) > 0; f = f[6:] {
		c.Mounts = append(c.Mounts, Mount{f[0], f[1], f[2], f[3], f[4] == "true", number(f[5])})
	}
	return c
}

func number(field string) uint64 {
	n, _ := strconv.ParseUint(field, 10, 64) // the gateway wrote it
	return n
}

// encode puts the size of all fields after the expiry, and its own size before each.
func encode(expiry int64, fields []string) []byte {
	var body []byte
	for _, field := range fields {
		body = append(AppendWord(body, int64(len(field))), field...)
	}
	return append(AppendWord(AppendWord(nil, expiry), int64(len(body))), body...)
}

type message struct {
	expiry int64
	fields []string
	files  []int
}

// receive returns the gateway's next message, or false if no more will come.
func receive() (m message, ok bool) {
	word, control := bytesOf(&m.expiry), make([]byte, 64)
	n, controlSize, err := 0, 0, error(syscall.EINTR)
	for errors.Is(err, syscall.EINTR) {
		n, controlSize, _, _, err = syscall.Recvmsg(controlFD, word, control, 0)
	}
	if n <= 0 || !readFull(word[n:]) {
		return m, false
	}
	rights, _ := syscall.ParseSocketControlMessage(control[:controlSize])
	if len(rights) == 0 {
		return m, true
	}
	m.files, err = syscall.ParseUnixRights(&rights[0])
	for _, fd := range m.files {
		syscall.CloseOnExec(fd)
	}
	var size int64
	if err != nil || !readFull(bytesOf(&size)) {
		return m, false
	}
	body := make([]byte, size)
	for ok = readFull(body); ok && len(body) > 0; body = body[size:] {
		body = body[copy(bytesOf(&size), body):]
		m.fields = append(m.fields, string(body[:size]))
	}
	return m, ok
}

func readFull(p []byte) bool {
	for len(p) > 0 {
		if n, err := syscall.Read(controlFD, p); n > 0 {
			p = p[n:]
		} else if !errors.Is(err, syscall.EINTR) {
			return false
		}
	}
	return true
}

// report fails only when the gateway is gone, and then nobody needs to know.
func report(kind Kind, value int64) {
	_, _ = syscall.Write(controlFD, AppendWord(AppendWord(nil, int64(kind)), value))
}

// fail reports why something could not start, and exits.
func fail(err error) {
	var errno syscall.Errno
	errors.As(err, &errno)
	report(Failed, int64(errno))
	syscall.Exit(1)
}
