package gateway

import (
	"fmt"
	"slices"

	"github.com/pulsegate/pulsegate/gateway/config"
	"github.com/pulsegate/pulsegate/gateway/internal/chatapp/slack"
	"github.com/pulsegate/pulsegate/gateway/internal/chatapp/telegram"
	"github.com/pulsegate/pulsegate/gateway/internal/delivery"
)

func (g *Gateway) newChannels(cfg *config.Config) (*delivery.Hub, error) {
	channels := slices.Clone(g.opts.Channels)
	if c := cfg.Channels.Telegram; c != nil {
		bot, err := telegram.New(*c)
		if err != nil {
			return nil, fmt.Errorf("channels.telegram: %w", err)
		}
		channels = append(channels, bot)
	}
	if c := cfg.Channels.Slack; c != nil {
		bot, err := slack.New(*c)
		if err != nil {
			return nil, fmt.Errorf("channels.slack: %w", err)
		}
		channels = append(channels, bot)
	}
	return delivery.NewHub(delivery.Config{Store: g.store, Files: g.files, Channels: channels, Log: g.opts.Log}), nil
}
