package config

import (
	"github.com/pulsegate/pulsegate/gateway/channel/slack"
	"github.com/pulsegate/pulsegate/gateway/channel/telegram"
)

// The blocks under channels.
type (
	Telegram = telegram.Config
	Slack    = slack.Config
)
