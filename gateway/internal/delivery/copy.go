package delivery

import (
	"context"
	"errors"

	"github.com/pulsegate/pulsegate/session"
)

// predates reports whether a log began before a position of another generation was made. If so, it
// is the same log, which an import has given a new generation. If not, it was deleted and begun again.
func (b *bot) predates(ctx context.Context, key session.Key, p position) (bool, error) {
	for first, err := range session.Events(ctx, b.store, key, 0, 1) {
		return err == nil && first.Time.Before(p.From.Add(maxBacklog)), err
	}
	return false, nil
}

// skipForkedHistory moves the position past what a fork has copied from another session.
func (c *courier) skipForkedHistory(ctx context.Context) error {
	head, err := session.HeadOf(ctx, c.store, c.key)
	if err != nil || head.Parent == "" {
		return err
	}
	if head.Kind == session.KindRequest {
		return errors.New("the session is still being forked")
	}
	for e, err := range session.Events(ctx, c.store, c.key, c.at.Seq, head.Seq) {
		if err != nil {
			return err
		}
		if e.Type == session.TypeFork {
			*c.at = position{Generation: c.at.Generation, From: c.at.From, Seq: e.Seq}
		}
	}
	return nil
}
