package telegram

import (
	"cmp"
	"errors"
	"strconv"
	"time"

	"github.com/pulsegate/pulsegate/gateway/channel"
	"github.com/pulsegate/pulsegate/gateway/internal/chatapp"
)

// Config is the block channels.telegram.
type Config struct {
	Token          string `yaml:"token"` // from @BotFather
	channel.Access `yaml:",inline"`
	APIURL         string        `yaml:"api_url"`      // default https://api.telegram.org
	PollTimeout    time.Duration `yaml:"poll_timeout"` // how long Telegram may hold a poll; default 30 seconds
}

// Validate names the key that is wrong, if any.
func (c Config) Validate() error {
	if c.PollTimeout != 0 && c.PollTimeout < time.Second {
		return errors.New("poll_timeout: must be at least 1s")
	}
	return cmp.Or(chatapp.ValidateToken("token", c.Token), c.Access.Validate(isUserID, "123456789"), chatapp.ValidateAPIURL(c.APIURL))
}

// isUserID is false for groups, whose ids are negative.
func isUserID(id string) bool {
	n, err := strconv.ParseInt(id, 10, 64)
	return err == nil && n > 0 && strconv.FormatInt(n, 10) == id
}
