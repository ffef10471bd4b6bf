// Package session defines a session: an append-only log of events, the [State]
// that is folded from it, and the [Store] that keeps it.
//
// Nothing else about a session is stored. Its mailbox, its running turn and
// tasks, and the history that the model sees all follow from the log.
package session

import (
	"errors"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Owner is the user who runs the gateway.
const Owner = ""

// Limits on names that clients choose, in bytes.
const (
	MaxName = 128
	MaxID   = 256
)

// ErrInvalid marks input that will be refused however often it is sent.
var ErrInvalid = errors.New("bad request")

// Key identifies a session. Each user has their own names.
type Key struct {
	User string `json:"user,omitempty"`
	Name string `json:"name"`
}

// String is the key as logs show it.
func (k Key) String() string {
	if k.User == Owner {
		return k.Name
	}
	return k.User + "/" + k.Name
}

// Validate returns an [ErrInvalid] that says what is wrong with the name, if anything.
func (k Key) Validate() error { return validate("a session key", k.Name, MaxName) }

// ValidateID does the same for a message's id, which is optional.
func ValidateID(id string) error {
	if id == "" {
		return nil
	}
	return validate("an id", id, MaxID)
}

func validate(what, s string, limit int) error {
	if s == "" || len(s) > limit || !utf8.ValidString(s) || strings.ContainsFunc(s, unicode.IsControl) {
		return fmt.Errorf("%w: %s is 1 to %d bytes of UTF-8 with no control characters", ErrInvalid, what, limit)
	}
	return nil
}
