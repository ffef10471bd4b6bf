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
	screen *terminal.Screen
	masked *mask.Writer // from the screen to the output
	output *tools.Output
	mask   mask.Masker
}

func newLog(output *tools.Output, secrets mask.Masker) *log {
	masked := secrets.Writer(output)
	return &log{terminal.New(masked), masked, output, secrets}
}

// Write masks before the screen does its work too, since that can overwrite a part of a secret.
func (l *log) Write(p []byte) (int, error) {
	_, err := io.WriteString(l.screen, l.mask.String(string(p)))
	return len(p), err
}

// close follows the last write.
func (l *log) close() {
	_ = l.screen.Flush() // an Output never fails
	_ = l.masked.Flush()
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
	lines := strings.Split(strings.TrimRight(l.mask.String(l.screen.String()), "\n"), "\n")
	return l.show(strings.Join(lines[max(len(lines)-liveLines, 0):], "\n"))
}

func (l *log) show(text string) string {
	const most = 2 << 10
	if text = l.mask.String(text); len(text) > most {
		text = "…" + text[len(text)-most:]
	}
	return strings.ToValidUTF8(text, "?")
}
