package gateway

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/pulsegate/pulsegate/agentloop"
	"github.com/pulsegate/pulsegate/gateway/config"
	"github.com/pulsegate/pulsegate/internal/zone"
	"github.com/pulsegate/pulsegate/session"
)

const (
	zoneRecords = "timezone/" // and a user's name
	maxZones    = 10_000
	// zoneTrust is how long a node goes by what it has read, should it miss word of a change.
	zoneTrust = time.Minute
)

// zones knows each user's time zone: the one that they last sent, or else the config's.
type zones struct {
	records session.Records
	config  func() *config.Config
	read    *lru.Cache[string, sentZone]
}

type sentZone struct {
	name string
	at   time.Time
}

func (g *Gateway) newZones() *zones {
	read, _ := lru.New[string, sentZone](maxZones) // fails only for a size below 1
	return &zones{g.store, func() *config.Config { return g.setup.Load().Config }, read}
}

// sent returns the zone that a user last sent, or "". While the store fails it goes by what it read last.
func (z *zones) sent(ctx context.Context, user string) string {
	known, ok := z.read.Get(user)
	if ok && time.Since(known.at) < zoneTrust {
		return known.name
	}
	record, err := z.records.Get(ctx, zoneRecords+user)
	if err != nil {
		return known.name
	}
	z.read.Add(user, sentZone{string(record.Value), time.Now()})
	return string(record.Value)
}

// Name returns the name of a user's zone, or "" for the machine's.
func (z *zones) Name(ctx context.Context, user string) string {
	cfg, own := z.config(), ""
	if user != session.Owner {
		own = cfg.GrantsOf(user).Timezone
	}
	return cmp.Or(z.sent(ctx, user), own, cfg.Timezone)
}

// Location returns a user's zone.
func (z *zones) Location(ctx context.Context, user string) *time.Location {
	location, _ := zone.Load(z.Name(ctx, user)) // nil only if another node knows more zones
	return cmp.Or(location, time.Local)
}

// remember stores a user's zone, or forgets it if name is "".
func (z *zones) remember(ctx context.Context, user, name string) error {
	for {
		record, err := z.records.Get(ctx, zoneRecords+user)
		if err == nil && string(record.Value) != name {
			if record.Value = []byte(name); name == "" {
				record.Value = nil
			}
			err = z.records.Put(ctx, record)
		}
		if err == nil {
			z.read.Add(user, sentZone{name, time.Now()})
			return nil
		}
		if !errors.Is(err, session.ErrConflict) {
			return fmt.Errorf("%w: storing the time zone: %w", agentloop.ErrUnavailable, err)
		}
	}
}

// followZones hears of the zones that any node stores, until ctx ends. The owner's is that of the heartbeats and schedules too.
func (g *Gateway) followZones(ctx context.Context) {
	cursor, _ := g.store.End(ctx) // after an error it reads from the start
	g.wake.SetZone(g.zones.Name(ctx, session.Owner))
	for commit, err := range g.store.Follow(ctx, cursor, session.Filter{Records: true, Prefix: zoneRecords}) {
		if err != nil {
			continue
		}
		user := strings.TrimPrefix(commit.Record, zoneRecords)
		g.zones.read.Remove(user)
		if user == session.Owner {
			g.wake.SetZone(g.zones.Name(ctx, user))
		}
	}
}

// prepareZone remembers the zone that a message names, and gives one that names none its user's.
func (g *Gateway) prepareZone(ctx context.Context, in *agentloop.Input) error {
	if g.loop.IsCommand(in.Text) && !in.Literal { // a /stop must not wait for the store, nor fail over a zone
		in.Timezone = ""
		return nil
	}
	if _, err := zone.Load(in.Timezone); err != nil {
		return fmt.Errorf("%w: %w", session.ErrInvalid, err)
	}
	switch user := in.Key.User; {
	case in.Timezone == "":
		in.Timezone = g.zones.Name(ctx, user)
	case in.Timezone != g.zones.sent(ctx, user):
		return g.zones.remember(ctx, user, in.Timezone)
	}
	return nil
}

func (g *Gateway) timezoneCommand(ctx context.Context, in agentloop.Invocation) (string, error) {
	user, name := in.State.Key.User, in.Args
	if name == "default" {
		name = ""
	}
	if _, err := zone.Load(name); err != nil {
		return "That " + err.Error() + ".", nil
	}
	if in.Args != "" {
		if err := g.zones.remember(ctx, user, name); err != nil {
			return "", err
		}
	}
	now := time.Now().In(g.zones.Location(ctx, user))
	return fmt.Sprintf("Your time zone is %s, where it is %s.", cmp.Or(g.zones.Name(ctx, user), "the gateway's"), now.Format("Monday 15:04 (-07:00)")), nil
}
