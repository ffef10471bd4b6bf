package config

import (
	"github.com/pulsegate/pulsegate/gateway/internal/chatapp/slack"
	"github.com/pulsegate/pulsegate/gateway/internal/chatapp/telegram"
)

// The blocks under channels.
type (
	Telegram = telegram.Config
	Slack    = slack.Config
)
