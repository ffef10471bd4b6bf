package delivery

import (
	"slices"
	"strings"

	"github.com/pulsegate/pulsegate/gateway/channel"
	"github.com/pulsegate/pulsegate/session"
)

func isOwner(a channel.Access, sender string) bool {
	if a.Owner == "" {
		return len(a.Allow) == 1 && sender == a.Allow[0]
	}
	return sender == a.Owner && sender != channel.NoOwner
}

func allows(a channel.Access, sender string) bool {
	return isOwner(a, sender) || slices.Contains(a.Allow, sender)
}

// keyOf returns a chat's session. The threads of a chat share its user, and no
// group is ever the owner, since its id is no person's.
func (b *bot) keyOf(chat channel.Chat) session.Key {
	name := b.info.Name + ":" + chat.ID
	key := session.Key{User: name, Name: name}
	if isOwner(b.info.Access, chat.ID) {
		key.User = session.Owner
	}
	if chat.Thread != "" {
		key.Name += "/" + chat.Thread
	}
	return key
}

// chatNamed returns the chat that a session's name stands for, if it is one of this channel's.
func (b *bot) chatNamed(name string) (chat channel.Chat, ok bool) {
	app, rest, _ := strings.Cut(name, ":")
	chat.ID, chat.Thread, _ = strings.Cut(rest, "/")
	return chat, app == b.info.Name && chat.ID != ""
}

// chatOf is the inverse of keyOf.
func (b *bot) chatOf(key session.Key) (channel.Chat, bool) {
	chat, ok := b.chatNamed(key.Name)
	return chat, ok && b.keyOf(chat) == key
}
