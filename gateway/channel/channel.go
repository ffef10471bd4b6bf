// Package channel is what a Go program implements to add a chat app to a gateway.
//
// A [Channel] knows one platform: how to hear of messages and how to post. The
// gateway does the rest, once for all of them: who may speak, which session a
// chat is, and splitting, pacing and retrying the posts.
package channel

import (
	"context"
	"errors"
	"io"
	"time"

	"golang.org/x/time/rate"
)

// Channel is one bot on one platform. It may also be an [Editor], a [Typist] and an [Uploader].
// Its methods are called concurrently, and return when their context ends.
type Channel interface {
	Info() Info
	// Listen connects and hands what arrives to inbox, until ctx ends or the
	// connection fails. After a failure it is called again.
	Listen(ctx context.Context, inbox Inbox) error
	// Send posts a message and returns an id for it. Any error but an
	// [ErrRefused] has it called again later.
	Send(ctx context.Context, chat Chat, post Post) (id string, err error)
}

// Editor is a [Channel] that can change its posts, so that answers stream.
type Editor interface {
	Edit(ctx context.Context, chat Chat, id string, post Post) error
	Delete(ctx context.Context, chat Chat, id string) error
}

// Typist is a [Channel] with a typing indicator.
type Typist interface {
	// Typing shows it for five seconds or until the next post. It returns
	// [errors.ErrUnsupported] for a chat that has none.
	Typing(ctx context.Context, chat Chat) error
}

// Uploader is a [Channel] that can post the files that an agent sends.
type Uploader interface {
	// Upload posts a file. After an [ErrRefused] the chat is told why it has not come.
	Upload(ctx context.Context, chat Chat, file Upload) error
}

// Upload is a file to post.
type Upload struct {
	Name, MIME string
	Size       int64
	Content    io.Reader
}

// Info describes a [Channel]. Only Name is required.
type Info struct {
	Name     string // such as "telegram": no colon or slash; it starts the names of its sessions
	Access   Access
	Secrets  []string             // masked in every error
	IsPerson func(id string) bool // tells a person's id from a group's, so that a removed person's work can be ended

	MaxText int                             // UTF-16 code units in one post; default 4,000
	Pace    func(chat string) time.Duration // the least time between two calls for one Chat.ID
	Calls   rate.Limit                      // a second, over all chats; 0 for no limit
	Edits   rate.Limit                      // the same for edits alone
}

// Inbox takes what a [Channel] hears.
type Inbox interface {
	// Connected tells that the connection is up, and under which name the bot goes.
	Connected(bot string)
	// Receive takes messages in the order they were written. It calls ack once m is stored
	// or otherwise dealt with, and only then may the platform be acknowledged. While a
	// chat's files are fetched that is after Receive has returned, from another goroutine;
	// after an error, or if ctx ends first, it is never. A repeated message has no effect.
	Receive(ctx context.Context, m Message, ack func()) error
}

// Chat is a place to talk. Each is one session.
type Chat struct {
	ID     string // no slash; that of a direct chat is the person's own id, and any other is a group
	Thread string // "" outside a thread
}

// Message is something that a person has written, or a button that they have pressed.
type Message struct {
	ID        string // unique in its chat, and the same when the platform repeats it
	Chat      Chat
	Sender    string // the person's id
	Name      string // and what they are called
	Addressed bool   // in a group: it is meant for the bot
	Text      string
	Files     []File
	Button    string // the [Button.Value] that was pressed
}

// File is an attachment. It is fetched only for an admitted sender.
type File struct {
	Name string // such as "report.pdf"; for what has no content, words such as "the poll"
	MIME string
	Size int64 // 0 if unknown
	// Fetch writes the content to w. It is nil for what has none, such as a poll.
	Fetch func(ctx context.Context, w io.Writer) error
}

// Post is one message of the bot's, within [Info.MaxText].
type Post struct {
	Text    Text
	Buttons []Button
}

// Button is a choice under a [Post].
type Button struct {
	Label string
	Value string // at most 64 bytes
}

// ErrRefused marks a call that the platform will refuse however often it is made.
var ErrRefused = errors.New("refused")

// RetryAfter is the error of a platform that wants no call for this long.
type RetryAfter time.Duration

func (r RetryAfter) Error() string { return "rate limited for " + time.Duration(r).String() }
