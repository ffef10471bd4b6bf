package migrate

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/pulsegate/pulsegate/gateway/channel"
)

// tokens returns the tokens of a chat app's block.
func (s *source) tokens(app string, t tree) block {
	switch app {
	case "telegram":
		return block{"token": cmp.Or(s.setting(t.at("token").or(t.at("botToken"))), s.variable("TELEGRAM_BOT_TOKEN"))}
	case "slack":
		return block{
			"bot_token": cmp.Or(s.setting(t.at("botToken")), s.variable("SLACK_BOT_TOKEN")),
			"app_token": cmp.Or(s.setting(t.at("appToken")), s.variable("SLACK_APP_TOKEN")),
		}
	}
	return nil
}

// addChannel brings a chat app. Of the people whom it allows, only one whom the peer
// names as its owner, or who is the only one, becomes the owner here.
func (s *setup) addChannel(app string, tokens block, allowed, owners []string) {
	isID := map[string]*regexp.Regexp{"telegram": regexp.MustCompile(`^[1-9]\d*$`), "slack": regexp.MustCompile(`^[UW][A-Z0-9]+$`)}[app]
	if isID == nil {
		s.leave("The channel %s. Only Telegram and Slack are brought.", app)
		return
	}
	id := func(entry string) string {
		entry, _, _ = strings.Cut(strings.TrimSpace(entry), "|") // id|username
		return strings.TrimPrefix(strings.TrimPrefix(entry, app+":"), "tg:")
	}
	var ids []string
	for _, entry := range allowed {
		if isID.MatchString(id(entry)) {
			ids = append(ids, id(entry))
		} else {
			s.leave("%q among the people allowed on %s: only user ids can be. /admit lets a person in.", entry, app)
		}
	}
	if i := slices.IndexFunc(owners, func(entry string) bool { return isID.MatchString(id(entry)) }); i >= 0 {
		tokens["owner"] = id(owners[i])
	} else if len(allowed) == 1 && len(ids) == 1 {
		tokens["owner"] = ids[0]
	} else {
		tokens["owner"] = channel.NoOwner
		s.leave("Who you are on %s. Set channels.%[1]s.owner to your id, which the bot tells you; only that chat gets your workspace and memory.", app)
	}
	tokens["allow"] = slices.DeleteFunc(ids, func(id string) bool { return id == tokens["owner"] })
	s.config.under("channels")[app] = tokens
}

// chat returns the session that gets what a peer delivers to a chat, or "" for the usual one.
func (s *setup) chat(what, app, to string) string {
	bot, brought := s.config.under("channels")[app].(block)
	switch {
	case brought && to != "":
		to = strings.Replace(strings.TrimPrefix(to, app+":"), ":topic:", "/", 1)
		return app + ":" + strings.ReplaceAll(strings.TrimPrefix(strings.TrimPrefix(to, "user:"), "channel:"), ":", "/")
	case brought && bot["owner"] != channel.NoOwner:
		return fmt.Sprint(app, ":", bot["owner"])
	case app != "" && !slices.Contains([]string{"cli", "local", "none", "last", "owner", "origin"}, app):
		s.leave("The delivery of %s to %s. It goes to the session main.", what, app)
	}
	return ""
}

// ownerChat is the owner's chat in the first app that has one, or "".
func (s *setup) ownerChat() string {
	for _, app := range []string{"telegram", "slack"} {
		if bot, ok := s.config.under("channels")[app].(block); ok && bot["owner"] != channel.NoOwner {
			return s.chat("", app, "")
		}
	}
	return ""
}
