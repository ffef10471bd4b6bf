package channel_test

import (
	"context"
	"fmt"

	"github.com/pulsegate/pulsegate/gateway/channel"
)

// console is a chat app in which the owner says one thing, and posts are printed.
type console struct{}

func (console) Info() channel.Info {
	return channel.Info{Name: "console", Access: channel.Access{Owner: "me"}}
}

func (console) Listen(ctx context.Context, inbox channel.Inbox) error {
	inbox.Connected("console")
	hello := channel.Message{ID: "1", Chat: channel.Chat{ID: "me"}, Sender: "me", Text: "Hello"}
	if err := inbox.Receive(ctx, hello, func() {}); err != nil {
		return err
	}
	<-ctx.Done()
	return ctx.Err()
}

func (console) Send(_ context.Context, chat channel.Chat, post channel.Post) (id string, err error) {
	_, err = fmt.Printf("to %s: %s\n", chat.ID, post.Text)
	return "", err
}

func Example() {
	var app channel.Channel = console{} // for gateway.Options.Channels, which calls it like this:
	_, _ = app.Send(context.Background(), channel.Chat{ID: "me"}, channel.Post{Text: channel.Plain("Hi!")})
	// Output: to me: Hi!
}
