package egress

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/pulsegate/pulsegate/session"
)

const maxApproved = 1000 // hosts of one user

// ErrNotApproved means that a host is not among those that a user has approved.
var ErrNotApproved = errors.New("that host has not been approved")

// Approvals are the hosts that each user has approved for good. Without Records there are none.
type Approvals struct{ Records session.Records }

func recordName(user string) string { return "hosts/" + user }

// List returns a user's hosts, sorted.
func (a Approvals) List(ctx context.Context, user string) ([]string, error) {
	if a.Records == nil {
		return nil, nil
	}
	return session.ReadRecord[[]string](ctx, a.Records, recordName(user))
}

// Withdraw takes back an approval. Connections that are open stay so.
func (a Approvals) Withdraw(ctx context.Context, user, host string) error {
	host, _ = canonical(host) // a malformed one is not found
	return a.update(ctx, user, func(hosts *[]string) error {
		i, found := slices.BinarySearch(*hosts, host)
		if !found {
			return ErrNotApproved
		}
		*hosts = slices.Delete(*hosts, i, i+1)
		return nil
	})
}

func (a Approvals) add(ctx context.Context, user, host string) error {
	return a.update(ctx, user, func(hosts *[]string) error {
		i, found := slices.BinarySearch(*hosts, host)
		if found {
			return nil
		}
		if len(*hosts) >= maxApproved {
			return fmt.Errorf("%d hosts are approved for good, which is the limit; withdraw some with /hosts", maxApproved)
		}
		*hosts = slices.Insert(*hosts, i, host)
		return nil
	})
}

func (a Approvals) update(ctx context.Context, user string, change func(*[]string) error) error {
	if a.Records == nil {
		return errors.New("there is no store for approvals")
	}
	return session.UpdateRecord(ctx, a.Records, recordName(user), change)
}
