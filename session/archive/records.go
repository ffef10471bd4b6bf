package archive

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"slices"

	"github.com/pulsegate/pulsegate/session"
)

func restoreRecord(ctx context.Context, store session.Store, r session.Record) error {
	for {
		own, err := store.Get(ctx, r.Name)
		if err != nil {
			return err
		}
		value := r.Value
		if own.Value != nil {
			if value = merge(own.Value, r.Value); value == nil {
				return nil
			}
		}
		if err := store.Put(ctx, session.Record{Name: r.Name, Value: value, Version: own.Version}); !errors.Is(err, session.ErrConflict) {
			return err
		}
	}
}

// merge returns a JSON list, such as a user's schedules, with those entries of
// another whose ids it lacks. It returns nil if there is nothing to add.
func merge(own, other []byte) []byte {
	var list, more []json.RawMessage
	if cmp.Or(json.Unmarshal(own, &list), json.Unmarshal(other, &more)) != nil {
		return nil
	}
	idOf := func(entry json.RawMessage) string {
		var named struct{ ID string }
		_ = json.Unmarshal(entry, &named) // one without an id is not merged
		return named.ID
	}
	known := map[string]bool{"": true}
	for _, entry := range list {
		known[idOf(entry)] = true
	}
	if more = slices.DeleteFunc(more, func(entry json.RawMessage) bool { return known[idOf(entry)] }); len(more) == 0 {
		return nil
	}
	merged, _ := json.Marshal(append(list, more...)) // each entry is valid JSON
	return merged
}
