package session

// Kind tells what a session is for. It is stored, and a session's name says nothing of it.
type Kind string

// The kinds.
const (
	KindChat      Kind = "chat"      // a person's conversation
	KindHeartbeat Kind = "heartbeat" // the beats of one agent
	KindSchedule  Kind = "schedule"  // the runs of one job
	KindAgent     Kind = "agent"     // a sub-agent's work for the parent session
	KindRequest   Kind = "request"   // one stateless request, after which it is deleted
)

// Temporary reports whether the session is deleted once its work is done.
func (s *State) Temporary() bool { return s.Origin.Scratch }
