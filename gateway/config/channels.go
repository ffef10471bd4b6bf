package config

import (
	"github.com/pulsegate/pulsegate/gateway/internal/chatapp/slack"
	"github.com/pulsegate/pulsegate/gateway/internal/chatapp/telegram"
)

// Telegram is the channels.telegram block.
type Telegram = telegram.Config

// Slack is the channels.slack block.
type Slack = slack.Config
