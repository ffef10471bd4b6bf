package gateway

import (
	"fmt"

	"github.com/pulsegate/pulsegate/gateway/channel"
	"github.com/pulsegate/pulsegate/gateway/config"
	"github.com/pulsegate/pulsegate/gateway/internal/chatapp/slack"
	"github.com/pulsegate/pulsegate/gateway/internal/chatapp/telegram"
)

// Bots returns the bot of each chat app that a config names. None has connected yet.
func Bots(apps config.Channels) (bots []channel.Channel, err error) {
	if c := apps.Telegram; c != nil {
		bot, err := telegram.New(*c)
		if err != nil {
			return nil, fmt.Errorf("channels.telegram: %w", err)
		}
		bots = append(bots, bot)
	}
	if c := apps.Slack; c != nil {
		bot, err := slack.New(*c)
		if err != nil {
			return nil, fmt.Errorf("channels.slack: %w", err)
		}
		bots = append(bots, bot)
	}
	return bots, nil
}
