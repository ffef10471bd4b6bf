// Package quota bounds the disk space that each user's logs, files and workspaces take.
//
// Counting that space is slow, so each node keeps an estimate: its last count, plus
// what it has let the user write since. It counts again when that addition grows
// large, when commands have run for a while, and before it refuses anything. Nothing
// is stored, so the count is as true after a restart, and on any node.
//
// What has been acknowledged, or belongs to a turn under way, is always stored.
// Refusals come earlier: at a message, an upload, a fork or a tool call.
package quota

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/pulsegate/pulsegate/session"
)

const maxAccounts = 100_000 // users whose estimate is remembered

// ErrExceeded marks a write for which its user has no room. Such an error is also a [session.ErrInvalid].
var ErrExceeded = errors.New("over the disk quota")

// Config sets up a [Keeper]. Its functions are asked at each use, so their answers may change.
type Config struct {
	Store session.Store
	// Limit returns a user's quota in bytes, or 0 or less if they have none.
	Limit func(user string) int64
	// Folders returns the folders that hold a user's workspaces. They need not exist.
	Folders func(user string) []string
}

// Keeper enforces the quotas on one node. It is safe for concurrent use.
type Keeper struct {
	cfg Config

	mu       sync.Mutex
	accounts *simplelru.LRU[string, *account]
}

// New returns a keeper that has counted nothing yet.
func New(cfg Config) *Keeper {
	accounts, _ := simplelru.NewLRU[string, *account](maxAccounts, nil) // fails only for a size below 1
	return &Keeper{cfg: cfg, accounts: accounts}
}

// account returns nil for a user who has no quota.
func (k *Keeper) account(user string) *account {
	if k.cfg.Limit(user) <= 0 {
		return nil
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	a, ok := k.accounts.Get(user)
	if !ok {
		a = &account{cfg: &k.cfg, user: user, counting: make(chan struct{}, 1)}
		k.accounts.Add(user, a)
	}
	return a
}

// Check refuses a write whose size is known before its bytes are read.
func (k *Keeper) Check(ctx context.Context, user string, size int64) error {
	if a := k.account(user); a != nil {
		return a.check(ctx, max(size, 0))
	}
	return nil
}

// Status returns a user's line in /status, or "" if they have no quota.
func (k *Keeper) Status(ctx context.Context, key session.Key) string {
	a := k.account(key.User)
	if a == nil {
		return ""
	}
	if err := a.countIf(ctx, func() bool { return a.added > 0 || a.commandTime > 0 || a.rested() || a.stale }); err != nil {
		return fmt.Sprintf("Disk: cannot be counted now (%v).", err)
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	return "Disk: " + a.counted.describe(a.limit()) + "."
}

// refusal is an [ErrExceeded] that names the limit and the remedy.
type refusal struct {
	used        usage
	limit, need int64
	remedy      string
}

func (r refusal) Error() string {
	text := fmt.Sprintf("the disk quota (disk_mb) leaves no room for this: %s are in use", r.used.describe(r.limit))
	if r.need >= 1<<20 {
		text += ", and this needs " + megabytes(r.need) + " or more"
	}
	return text + ". " + r.remedy
}

func (refusal) Is(target error) bool { return target == ErrExceeded || target == session.ErrInvalid }
