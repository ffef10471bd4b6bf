package sharedfs

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"

	"github.com/pulsegate/pulsegate/session"
)

// recordName begins with role/, so exports leave it out: node numbers mean nothing in another store.
const recordName = "role/workspaces"

// roster is the stored state, by the folder's name. It changes atomically, so
// of two nodes that start at once, only one finds a folder without members.
type roster map[string]*group

type group struct {
	Members  []session.Node           `json:"members,omitempty"`
	Requests map[session.Node]request `json:"requests,omitempty"`
}

// request asks the members to look for files in the folder.
type request struct {
	Probes   []string `json:"probes"`
	MissedIn string   `json:"missed_in,omitempty"` // where a member saw none of them; "" until one has looked
}

// updateRoster is [session.UpdateRecord] that writes only if something has changed.
func updateRoster(ctx context.Context, records session.Records, change func(roster) error) error {
	errUnchanged := errors.New("unchanged")
	err := session.UpdateRecord(ctx, records, recordName, func(r *roster) error {
		if *r == nil {
			*r = roster{}
		}
		before := r.encode()
		if err := change(*r); err != nil {
			return err
		}
		maps.DeleteFunc(*r, func(_ string, g *group) bool { return len(g.Members)+len(g.Requests) == 0 })
		if bytes.Equal(before, r.encode()) {
			return errUnchanged
		}
		return nil
	})
	if errors.Is(err, errUnchanged) {
		return nil
	}
	return err
}

func (r roster) encode() []byte {
	data, _ := json.Marshal(r) // strings and numbers cannot fail
	return data
}

// group returns the group of a folder, which it adds if need be.
func (r roster) group(name string) *group {
	if r[name] == nil {
		r[name] = &group{}
	}
	if r[name].Requests == nil {
		r[name].Requests = map[session.Node]request{}
	}
	return r[name]
}

// removeDead removes the nodes whose leases have ended.
func (r roster) removeDead(ctx context.Context, store session.Store) error {
	var nodes []session.Node
	for _, g := range r {
		nodes = slices.AppendSeq(append(nodes, g.Members...), maps.Keys(g.Requests))
	}
	slices.Sort(nodes)
	for _, node := range slices.Compact(nodes) {
		dead, err := store.Dead(ctx, node)
		if err != nil {
			return err
		}
		if dead {
			for _, g := range r {
				g.remove(node)
			}
		}
	}
	return nil
}

func (g *group) has(node session.Node) bool { return slices.Contains(g.Members, node) }

func (g *group) admit(node session.Node) {
	delete(g.Requests, node)
	g.Members = append(g.Members, node)
}

func (g *group) remove(node session.Node) {
	delete(g.Requests, node)
	g.Members = slices.DeleteFunc(g.Members, func(n session.Node) bool { return n == node })
}
