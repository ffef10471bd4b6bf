package gateway

import (
	"fmt"
	"slices"

	"github.com/pulsegate/pulsegate/gateway/channel"
	"github.com/pulsegate/pulsegate/gateway/channel/slack"
	"github.com/pulsegate/pulsegate/gateway/channel/telegram"
	"github.com/pulsegate/pulsegate/gateway/config"
)

func (g *Gateway) newChannels(cfg *config.Config) (*channel.Hub, error) {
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
	return channel.NewHub(channel.Config{Store: g.store, Channels: channels, Log: g.opts.Log}), nil
}
