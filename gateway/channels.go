package gateway

import (
	"slices"

	"github.com/pulsegate/pulsegate/gateway/config"
	"github.com/pulsegate/pulsegate/gateway/internal/delivery"
)

func (g *Gateway) newChannels(cfg *config.Config) (*delivery.Hub, error) {
	bots, err := Bots(cfg.Channels)
	if err != nil {
		return nil, err
	}
	return delivery.NewHub(delivery.Config{Store: g.store, Files: g.files, Channels: slices.Concat(g.opts.Channels, bots), Log: g.opts.Log}), nil
}
