package onboard

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/pulsegate/pulsegate/gateway"
	"github.com/pulsegate/pulsegate/gateway/channel"
	"github.com/pulsegate/pulsegate/gateway/config"
)

// pairTimeout is how long the user has to write to their bot.
const pairTimeout = 3 * time.Minute

// App is a chat app that can be set up.
type App struct {
	Name   string
	Help   string   // where its tokens come from
	Tokens []string // their keys in the config
	New    func(tokens []string) (channel.Channel, error)
}

// Apps are those of the gateway.
var Apps = []App{
	{"Telegram", "Write /newbot to @BotFather, which gives you a token.", []string{"token"}, func(t []string) (channel.Channel, error) {
		return only(config.Channels{Telegram: &config.Telegram{Token: t[0]}})
	}},
	{"Slack", "Make an app as docs/channels.md describes, which gives you two tokens: xoxb-… and xapp-….", []string{"bot_token", "app_token"},
		func(t []string) (channel.Channel, error) {
			return only(config.Channels{Slack: &config.Slack{BotToken: t[0], AppToken: t[1]}})
		}},
}

func only(app config.Channels) (channel.Channel, error) {
	bots, err := gateway.Bots(app)
	if err != nil {
		return nil, err
	}
	return bots[0], nil
}

func (v *Interview) chatApp(ctx context.Context) (string, error) {
	names := []string{"None"}
	for _, app := range v.Apps {
		names = append(names, app.Name)
	}
	for {
		n, err := v.choose("A chat app, beside the terminal and the web page?", names)
		if err != nil || n == 0 {
			return "", err
		}
		app := v.Apps[n-1]
		v.say("%s", app.Help)
		text, tokens := "channels:\n  "+strings.ToLower(app.Name)+":\n", make([]string, len(app.Tokens))
		for i, key := range app.Tokens {
			if tokens[i], err = v.askSecret("The " + strings.ReplaceAll(key, "_", " ")); err != nil {
				return "", err
			}
			text += "    " + key + ": " + quote(tokens[i]) + "\n"
		}
		owner, err := v.pair(ctx, app, tokens)
		if err == nil {
			v.say("The bot now knows you, as %s.", owner)
			return text + "    owner: " + quote(owner) + "\n", nil
		}
		v.say("That failed: %v", err)
	}
}

// pair connects a bot, and returns the id of the person who sends it a code. Anyone can write to a bot, but only this user sees the code.
func (v *Interview) pair(ctx context.Context, app App, tokens []string) (owner string, err error) {
	bot, err := app.New(tokens)
	if err != nil {
		return "", err
	}
	ctx, cancel := context.WithTimeoutCause(ctx, pairTimeout, fmt.Errorf("the code did not come within %v", pairTimeout))
	defer cancel()
	p := &pairing{Interview: v, code: rand.Text()[:6], sender: make(chan string, 1), done: cancel}
	err = bot.Listen(ctx, p)
	select {
	case owner = <-p.sender:
		return owner, nil
	default:
	}
	if ctx.Err() != nil || err == nil {
		return "", cmp.Or(context.Cause(ctx), errors.New("the bot stopped listening"))
	}
	message := err.Error()
	for _, secret := range bot.Info().Secrets {
		message = strings.ReplaceAll(message, secret, "***")
	}
	return "", errors.New(message)
}

// pairing is a [channel.Inbox] that waits for a code.
type pairing struct {
	*Interview
	code   string
	asked  sync.Once
	sender chan string
	done   func()
}

func (p *pairing) Connected(bot string) {
	p.asked.Do(func() {
		p.say("Connected. So that it knows you, send %s this code in a direct message: %s", bot, p.code)
	})
}

func (p *pairing) Receive(_ context.Context, m channel.Message, ack func()) error {
	ack()
	if strings.EqualFold(strings.TrimSpace(m.Text), p.code) {
		select {
		case p.sender <- m.Sender:
			p.done()
		default:
		}
	}
	return nil
}
