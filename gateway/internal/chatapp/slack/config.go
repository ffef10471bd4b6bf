package slack

import (
	"cmp"
	"strings"

	"github.com/pulsegate/pulsegate/gateway/channel"
	"github.com/pulsegate/pulsegate/gateway/internal/chatapp"
)

// Config is the block channels.slack.
type Config struct {
	BotToken       string `yaml:"bot_token"` // xoxb-…
	AppToken       string `yaml:"app_token"` // xapp-…, with the scope connections:write
	channel.Access `yaml:",inline"`
	APIURL         string `yaml:"api_url"` // default https://slack.com/api
}

// Validate names the key that is wrong, if any.
func (c Config) Validate() error {
	return cmp.Or(chatapp.ValidateToken("bot_token", c.BotToken), chatapp.ValidateToken("app_token", c.AppToken),
		c.Access.Validate(isUserID, "U012AB3CD"), chatapp.ValidateAPIURL(c.APIURL))
}

// isUserID is false for conversations, whose ids start with C, D or G.
func isUserID(id string) bool {
	return len(id) > 1 && (id[0] == 'U' || id[0] == 'W') && strings.Trim(id, "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789") == ""
}
