package format1

import (
	"strings"

	"github.com/tidwall/gjson"

	"github.com/pulsegate/pulsegate/session"
)

// How the gateway began the names of its own sessions. Users could choose such
// names too, so a name settles nothing without an event that only the gateway writes.
const (
	heartbeatPrefix = "heartbeat:"
	schedulePrefix  = "schedule:"
	agentPrefix     = "agent:"
	requestPrefix   = "scratch:"
)

// Kinds derives sessions' kinds and parents from their events, which it may see in any order.
type Kinds struct {
	kinds   map[session.Key]session.Kind // of all but chats
	parents map[session.Key]string
}

// NewKinds returns a Kinds that has seen nothing.
func NewKinds() *Kinds {
	return &Kinds{kinds: map[session.Key]session.Kind{}, parents: map[session.Key]string{}}
}

// SeeStart takes note of the seq at which a log starts. Only heartbeats' logs were trimmed.
func (k *Kinds) SeeStart(key session.Key, seq int64) {
	if seq > 1 && namedLikeHeartbeat(key) {
		k.kinds[key] = session.KindHeartbeat
	}
}

// See takes note of an encoded event.
func (k *Kinds) See(key session.Key, seq int64, event []byte) {
	field := func(path string) gjson.Result { return gjson.GetBytes(event, path) }
	from := func(source session.Source) bool { return field("source").Str == string(source) }
	named := func(prefix string) bool { return strings.HasPrefix(key.Name, prefix) }

	switch t := session.Type(field("type").Str); {
	case t == session.TypeTaskStart && from(session.SourceAgent):
		if child := (session.Key{User: key.User, Name: agentPrefix + field("task").Str}); child != key {
			k.parents[child] = key.Name
		}
	case t != session.TypeMessage:
	case namedLikeHeartbeat(key) && from(session.SourceHeartbeat):
		k.kinds[key] = session.KindHeartbeat
	case named(schedulePrefix) && from(session.SourceSchedule):
		k.kinds[key] = session.KindSchedule
	case named(agentPrefix) && seq == 1 && from(session.SourceAgent):
		k.kinds[key] = session.KindAgent
	case named(requestPrefix) && seq == 1 && field("options.scratch").Bool():
		k.kinds[key] = session.KindRequest
	}
}

// Of returns a session's kind and parent, once all sessions' events have been seen.
func (k *Kinds) Of(key session.Key) (kind session.Kind, parent string) {
	switch kind, known := k.kinds[key]; {
	case !known:
		return session.KindChat, ""
	case kind == session.KindAgent:
		return kind, k.parents[key]
	default:
		return kind, ""
	}
}

func namedLikeHeartbeat(key session.Key) bool {
	return key.User == session.Owner && strings.HasPrefix(key.Name, heartbeatPrefix)
}
