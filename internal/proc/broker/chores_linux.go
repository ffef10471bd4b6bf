package broker

import "time"

const (
	retryEvery = 2 * time.Millisecond
	tidyEvery  = 200 * time.Millisecond
	maxPause   = time.Second
)

// chore is work that the broker does between calls.
type chore struct{ due time.Time }

// run does the work if it is due. A program decides how much there is, so costly work is done less often.
func (c *chore) run(every time.Duration, work func()) {
	began := time.Now()
	if began.Before(c.due) {
		return
	}
	work()
	c.due = time.Now().Add(min(max(every, 20*time.Since(began)), maxPause))
}

// nextChore returns the zero time if there is nothing to do.
func (s *session) nextChore() time.Time {
	switch {
	case len(s.pending) > 0:
		return s.retry.due
	case len(s.sockets) > 0:
		return s.tidy.due
	}
	return time.Time{}
}

func (s *session) doChores() {
	if len(s.pending) > 0 {
		s.retry.run(retryEvery, s.retryConnections)
	}
	if len(s.sockets) > 0 {
		s.tidy.run(tidyEvery, s.tidySockets)
	}
}
