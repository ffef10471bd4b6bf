package quota

import (
	"context"
	"io"
	"slices"

	"github.com/pulsegate/pulsegate/session"
)

// Meter returns a store that adds its writes to the estimates. Of those, it refuses only a fork's.
func (k *Keeper) Meter(store session.Store) session.Store { return metered{store, k} }

type metered struct {
	session.Store
	keeper *Keeper
}

func (m metered) Append(ctx context.Context, b *session.Batch) error {
	a := m.keeper.account(b.Head.Key.User)
	if a == nil {
		return m.Store.Append(ctx, b)
	}
	size := int64(len(b.Checkpoint))
	for _, e := range b.Events {
		size += int64(len(e.JSON)) + session.RowBytes
	}
	if isFork(b) {
		if err := a.check(ctx, size); err != nil {
			return err
		}
	}
	defer a.add(size)
	return m.Store.Append(ctx, b)
}

// isFork reports whether a batch is part of a fork's copy, which is a temporary session until its last part.
func isFork(b *session.Batch) bool {
	return b.Head.Kind == session.KindRequest && b.Head.Parent != "" ||
		slices.ContainsFunc(b.Events, func(e *session.Event) bool { return e.Type == session.TypeFork })
}

func (m metered) PutFile(ctx context.Context, user, name, mime string, r io.Reader) (session.File, error) {
	file, err := m.Store.PutFile(ctx, user, name, mime, r)
	if a := m.keeper.account(user); a != nil && err == nil {
		a.add(file.Size + session.RowBytes)
	}
	return file, err
}

func (m metered) Delete(ctx context.Context, key session.Key) error {
	if a := m.keeper.account(key.User); a != nil {
		defer a.removed()
	}
	return m.Store.Delete(ctx, key)
}

// LimitFiles returns a store whose PutFile fails, and keeps nothing, as soon as a file has no more room.
func (k *Keeper) LimitFiles(store session.Store) session.Store { return limited{store, k} }

type limited struct {
	session.Store
	keeper *Keeper
}

func (l limited) PutFile(ctx context.Context, user, name, mime string, r io.Reader) (session.File, error) {
	a := l.keeper.account(user)
	if a == nil {
		return l.Store.PutFile(ctx, user, name, mime, r)
	}
	u := &upload{ctx: ctx, account: a, source: r}
	file, err := l.Store.PutFile(ctx, user, name, mime, u)
	a.change(func() {
		a.uploading -= u.size
		if err == nil {
			a.added += u.size + session.RowBytes
		}
	})
	if u.refusal != nil {
		return session.File{}, u.refusal
	}
	return file, err
}

// upload takes room for its bytes as they come, so that uploads at the same time cannot each have all of it.
type upload struct {
	ctx     context.Context
	account *account
	source  io.Reader
	size    int64
	refusal error
}

func (u *upload) Read(p []byte) (int, error) {
	n, err := u.source.Read(p)
	u.size += int64(n)
	u.account.change(func() { u.account.uploading += int64(n) })
	if u.refusal = u.account.check(u.ctx, 0); u.refusal != nil {
		return 0, u.refusal
	}
	return n, err
}
