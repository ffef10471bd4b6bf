package quota_test

import (
	"context"
	"errors"
	"strings"
	"testing"

	"github.com/pulsegate/pulsegate/agentloop"
	"github.com/pulsegate/pulsegate/gateway/internal/quota"
	gt "github.com/pulsegate/pulsegate/internal/gatewaytest"
	"github.com/pulsegate/pulsegate/session"
	"github.com/pulsegate/pulsegate/session/sqlite"
)

// countingStore tells how often a user's space was counted.
type countingStore struct {
	session.Store
	counts int
}

func (s *countingStore) Space(ctx context.Context, user string) (session.Space, error) {
	s.counts++
	return s.Store.Space(ctx, user)
}

func openStore(t *testing.T) *countingStore {
	store, err := sqlite.Open(t.Context(), t.TempDir())
	gt.Must(t, err)
	t.Cleanup(func() { gt.Must(t, store.Close()) })
	return &countingStore{Store: store}
}

func newKeeper(store session.Store, limit int64) *quota.Keeper {
	return quota.New(quota.Config{Store: store, Limit: func(string) int64 { return limit }, Folders: func(string) []string { return nil }})
}

var chat = session.Key{User: "ann", Name: "chat"}

func appendText(t *testing.T, store session.Store, size int) {
	head, err := session.HeadOf(t.Context(), store, chat)
	gt.Must(t, err)
	c := (&session.Log{State: session.State{Head: head}}).Change()
	c.Add(session.Event{Type: session.TypeNotice, Text: strings.Repeat("a", size)})
	batch, err := c.Batch(store.Lease().Node)
	gt.Must(t, err)
	gt.Must(t, store.Append(t.Context(), batch))
}

func TestTurnsCauseNoCount(t *testing.T) {
	store := openStore(t)
	k := newKeeper(store, 10<<30)
	for long, want := range []int{0, 1} { // short messages, then long ones
		for range 50 {
			gt.Must(t, k.Admit(t.Context(), &agentloop.Input{Key: chat, Text: strings.Repeat("a", 10+long*5000)}))
			appendText(t, k.Meter(store), 1000)
		}
		gt.Check(t, store.counts == want, "%d counts, want %d", store.counts, want)
	}
}

func TestShortMessagesEndWithTheReserve(t *testing.T) {
	store := openStore(t)
	k := newKeeper(store, 1<<20)
	metered := k.Meter(store)
	short := func() error { return k.Admit(t.Context(), &agentloop.Input{Key: chat, Text: "clean up"}) }
	appendText(t, metered, 2<<20)
	gt.Must(t, short())
	appendText(t, metered, 15<<20)
	gt.Check(t, errors.Is(short(), quota.ErrExceeded), "a short message is taken past the reserve")
	gt.Must(t, metered.Delete(t.Context(), chat))
	gt.Must(t, short())
}

func TestNodesShareAQuota(t *testing.T) {
	const limit, piece = 1 << 20, 8 << 10
	store := openStore(t)
	nodes := []*quota.Keeper{newKeeper(store, limit), newKeeper(store, limit), newKeeper(store, limit)}
	for i := range 3 * limit / piece {
		content := strings.NewReader(strings.Repeat("a", piece+i))
		_, err := nodes[i%len(nodes)].LimitFiles(store).PutFile(t.Context(), chat.User, "a", "", content)
		gt.Check(t, err == nil || errors.Is(err, quota.ErrExceeded), "upload %d: %v", i, err)
	}
	space, err := store.Space(t.Context(), chat.User)
	gt.Must(t, err)
	most := int64(limit + len(nodes)*(limit/64+piece))
	gt.Check(t, space.Files > limit-2*piece && space.Files <= most, "%d bytes are stored under a quota of %d", space.Files, limit)
}
