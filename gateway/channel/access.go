package channel

import (
	"errors"
	"fmt"
)

// NoOwner as [Access.Owner] says that no sender is the gateway's owner.
const NoOwner = "none"

// Access says who may talk to a bot. It is part of each channel's config.
type Access struct {
	// Owner is the sender whose direct chat gets the owner's workspace, memory
	// and shell. The default is the entry of an Allow that has just one.
	Owner string `yaml:"owner"`
	// Allow lists further senders. Each gets a workspace of their own.
	Allow []string `yaml:"allow"`
	// Agent serves the owner's direct chat; "" for the default.
	Agent string `yaml:"agent"`
}

// Validate checks a, given what a sender's id looks like on the platform.
func (a Access) Validate(isID func(string) bool, example string) error {
	const notID = "%s: %q is not a user id such as %s; write to the bot, and it tells you yours"
	if a.Owner != "" && a.Owner != NoOwner && !isID(a.Owner) {
		return fmt.Errorf(notID, "owner", a.Owner, example)
	}
	for _, id := range a.Allow {
		if !isID(id) {
			return fmt.Errorf(notID, "allow", id, example)
		}
	}
	if a.Owner == "" && len(a.Allow) > 1 {
		return errors.New("owner: allow has several entries, so say which one is you, or " + NoOwner)
	}
	return nil
}
