package session

import (
	"fmt"
	"slices"
)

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

// ParseKind returns the kind with a name, or an [ErrInvalid].
func ParseKind(name string) (Kind, error) {
	kinds := []Kind{KindChat, KindHeartbeat, KindSchedule, KindAgent, KindRequest}
	if !slices.Contains(kinds, Kind(name)) {
		return "", fmt.Errorf("%w: a session's kind is one of %q", ErrInvalid, kinds)
	}
	return Kind(name), nil
}

// Temporary reports whether the session is deleted once its work is done.
// The sub-agents of a frequent heartbeat would otherwise fill the disk.
func (s *State) Temporary() bool {
	return s.Kind == KindRequest || s.Kind == KindAgent && s.Origin.Automatic()
}

// HasCaller reports whether only the request or parent agent that started the
// work wants its answer. Such work ends with the caller's node and is not carried on.
func (s *State) HasCaller() bool { return s.Kind == KindRequest || s.Origin.Source == SourceAgent }
