package quota

import (
	"context"
	"errors"

	"github.com/pulsegate/pulsegate/agentloop"
	"github.com/pulsegate/pulsegate/gateway/internal/attach"
	"github.com/pulsegate/pulsegate/session"
)

// ShortMessage is the most bytes of a message that is taken from a user who is over the quota.
const ShortMessage = 2000

// Admit refuses a message for which its user has no room, unless it is short
// or has been stored before. It is for [agentloop.Config.Prepare].
func (k *Keeper) Admit(ctx context.Context, in *agentloop.Input) error {
	a := k.account(in.Key.User)
	if a == nil {
		return nil
	}
	size := k.sizeOf(ctx, in)
	err := a.checkMessage(ctx, size)
	if !errors.Is(err, ErrExceeded) || in.ID == "" {
		return err
	}
	if _, repeated, _ := k.cfg.Store.Find(ctx, in.Key, in.ID); !repeated {
		return err
	}
	in.Images, in.Files, in.Options = nil, nil, nil // a repeat is only acknowledged, so nothing of it is to be stored
	return nil
}

func (a *account) checkMessage(ctx context.Context, size int64) error {
	if size <= ShortMessage {
		return a.checkLogs(ctx)
	}
	if err := a.check(ctx, size); err != nil {
		return err
	}
	a.add(size) // now, so that the messages beside it see less room
	return nil
}

// sizeOf returns what a message will take, with its files' copies in the workspace.
func (k *Keeper) sizeOf(ctx context.Context, in *agentloop.Input) (size int64) {
	add := func(text string, images []session.Image, files []session.File) {
		size += int64(len(text)) + imageBytes(images)
		for _, named := range files {
			// A file that is missing, or one of too many, gets the message refused later.
			if file, content, err := k.cfg.Store.OpenFile(ctx, in.Key.User, named.ID); err == nil {
				size += file.Size + 2*block
				content.Close()
			}
		}
	}
	add(in.Text, in.Images, in.Files[:min(len(in.Files), attach.MaxFiles)])
	if in.Options != nil {
		size += int64(len(in.Options.Prompt))
		for _, m := range in.Options.History {
			if m != nil {
				add(m.Text, m.Images, m.Files)
			}
		}
	}
	return size
}

func imageBytes(images []session.Image) (size int64) {
	for _, image := range images {
		size += int64(len(image.Data))
	}
	return size
}
