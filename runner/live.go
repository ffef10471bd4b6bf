package runner

import (
	"strings"
	"sync"
	"time"

	"github.com/pulsegate/pulsegate/runner/internal/markup"
)

// patience is how long a model may show nothing before the user is told.
const patience = 15 * time.Second

// live is the [Stream] that a model writes to. It keeps the model's
// own markup off the screen, and says when the model has fallen silent.
type live struct {
	out Stream

	mu        sync.Mutex // also keeps the timer's calls of out apart from the model's
	filter    markup.Filter
	timer     *time.Timer
	heard     time.Time // when the model last showed something; zero once its silence has been told
	restarted bool      // the model has taken an attempt back
	closed    bool
}

func newLive(out Stream) *live {
	l := &live{out: out, heard: time.Now()}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.timer = time.AfterFunc(patience, l.checkSilence)
	return l
}

// checkSilence looks at the clock only when the timer fires, so a busy stream never resets it.
func (l *live) checkSilence() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.closed {
		return
	}
	if left := patience - time.Since(l.heard); left > 0 {
		l.timer.Reset(left)
		return
	}
	l.heard = time.Time{}
	l.out.Notice("The model has shown nothing for " + patience.String() + ". Still waiting; /stop ends the turn.")
}

// pass runs show for something that the model has written.
func (l *live) pass(show func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.heard.IsZero() {
		l.timer.Reset(patience)
	}
	l.heard = time.Now()
	show()
}

func (l *live) Text(text string) {
	l.pass(func() {
		answer, reasoning := l.filter.Next(text)
		if reasoning != "" {
			l.out.Reasoning(reasoning)
		}
		if answer != "" {
			l.out.Text(answer)
		}
	})
}

func (l *live) Reasoning(text string) { l.pass(func() { l.out.Reasoning(text) }) }
func (l *live) Notice(text string)    { l.pass(func() { l.out.Notice(text) }) }

func (l *live) Reset() {
	l.pass(func() {
		l.filter, l.restarted = markup.Filter{}, true
		l.out.Reset()
	})
}

// finish makes what has been shown equal to the answer, less any call that is written in it.
func (l *live) finish(answer string, isTool func(string) bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	shown, streamed := l.filter.Shown()
	if !streamed {
		return
	}
	answer, _ = markup.CutCalls(answer, isTool)
	rest, continues := strings.CutPrefix(answer, shown)
	if !continues {
		if strings.TrimSpace(shown) == answer {
			return // extra space is not worth taking the answer back for
		}
		l.out.Reset()
	}
	if rest != "" {
		l.out.Text(rest)
	}
}

// close ends the watch. Nothing is passed on once it has returned.
func (l *live) close() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.closed = true
	l.timer.Stop()
}

// hidden keeps a reply off the user's screen, and lets notices through. It calls began for each piece.
type hidden struct {
	Stream
	began func()
}

func (h hidden) Text(string)      { h.began() }
func (h hidden) Reasoning(string) { h.began() }
func (hidden) Reset()             {}
