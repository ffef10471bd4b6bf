package shell

import (
	"io"
	"strings"

	"github.com/pulsegate/pulsegate/internal/mask"
	"github.com/pulsegate/pulsegate/internal/terminal"
	"github.com/pulsegate/pulsegate/tools"
)

// liveLines is how much of a running command's output its session's clients see.
const liveLines = 10

// log is a command's output as a terminal would show it, with no secret in it.
type log struct {
	io.Writer
	output  *tools.Output
	screen  *terminal.Screen
	mask    mask.Masker
	flushes []func() error // from the first writer to the last
}

// newLog masks twice: the screen can cut a secret in two, and put together one that had colours in it.
func newLog(output *tools.Output, secrets mask.Masker) *log {
	shown := secrets.Writer(output)
	screen := terminal.New(shown)
	raw := secrets.Writer(screen)
	return &log{raw, output, screen, secrets, []func() error{raw.Flush, screen.Flush, shown.Flush}}
}

// close follows the last write.
func (l *log) close() {
	for _, flush := range l.flushes {
		_ = flush() // an Output never fails
	}
	l.output.Close()
}

// String returns all of a closed log, or its ends.
func (l *log) String() string { return l.output.String() }

// recent returns the end of the log, and where the rest of it is.
func (l *log) recent() string {
	unsettled, _ := l.screen.Settle()
	return l.output.Recent() + l.show(unsettled)
}

// live returns the last lines on the screen.
func (l *log) live() string {
	lines := strings.Split(strings.TrimRight(l.screen.String(), "\n"), "\n")
	return l.show(strings.Join(lines[max(len(lines)-liveLines, 0):], "\n"))
}

func (l *log) show(text string) string {
	const most = 2 << 10
	if text = l.mask.String(text); len(text) > most {
		text = "…" + text[len(text)-most:]
	}
	return strings.ToValidUTF8(text, "?")
}
