package sharedfs

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/pulsegate/pulsegate/session"
)

// step does this node's part once. Afterwards m.attempts holds the folders that are still in doubt.
func (m *Member) step(ctx context.Context) error {
	lease, folders := m.cfg.Store.Lease(), *m.folders.Load()
	var waiting []string
	err := updateRoster(ctx, m.cfg.Store, func(r roster) (err error) {
		waiting, err = m.amend(ctx, r, lease.Node, folders)
		return err
	})
	if err != nil {
		return err
	}
	if lease.Expired() {
		return session.ErrLeaseLost // others may have passed this node over
	}
	m.checked = folders
	for name := range m.attempts {
		if !slices.Contains(waiting, name) {
			m.endAttempt(name)
		}
	}
	for _, name := range waiting {
		if err := m.attempts[name].verdict(m.cfg); err != nil {
			m.endAttempt(name)
			return fmt.Errorf("%w: %s: %w", ErrNotShared, name, err)
		}
	}
	return nil
}

// amend answers for the folders of which self is a member, and asks for the
// others. It returns the names of those for which self has to wait.
func (m *Member) amend(ctx context.Context, r roster, self session.Node, folders Folders) (waiting []string, err error) {
	for name, path := range m.checked {
		if folders[name] != path {
			r.group(name).remove(self)
		}
	}
	var unproven []string
	for _, name := range slices.Sorted(maps.Keys(folders)) {
		if g := r.group(name); g.has(self) {
			m.answer(g, folders[name])
		} else if !m.readOnly[folders[name]] {
			unproven = append(unproven, name)
		}
	}
	if len(unproven) == 0 {
		return nil, nil
	}
	if err := r.removeDead(ctx, m.cfg.Store); err != nil {
		return nil, err
	}
	for _, name := range unproven {
		if m.ask(r.group(name), self, name, folders[name]) {
			waiting = append(waiting, name)
		}
	}
	return waiting, nil
}

// answer admits the nodes whose probes show in the folder, and tells the others where it looked.
func (m *Member) answer(g *group, path string) {
	for node, req := range g.Requests {
		switch {
		case req.MissedIn != "": // answered already
		case anyExists(path, req.Probes):
			g.admit(node)
		default:
			req.MissedIn = fmt.Sprintf("%s on host %q", path, m.host)
			g.Requests[node] = req
		}
	}
}

// ask makes sure that the members have a request to answer, and reports whether this node has to wait for them.
func (m *Member) ask(g *group, self session.Node, name, path string) (waiting bool) {
	if len(g.Members) == 0 {
		g.admit(self)
		return false
	}
	a := m.attempts[name]
	if a == nil || a.path != path {
		m.endAttempt(name)
		a = &attempt{path: path}
		m.attempts[name] = a
		delete(g.Requests, self)
	}
	req, asked := g.Requests[self]
	if asked && req.MissedIn == "" {
		return true
	}
	if asked {
		a.missed(req.MissedIn)
	}
	if err := a.addProbe(); err != nil {
		// Nothing that is written there can differ between nodes, since writing fails.
		m.cfg.Log.Warn("cannot write to a workspace, nor check that the other nodes share it", "key", name, "error", err)
		m.readOnly[path] = true
		g.remove(self)
		return false
	}
	g.Requests[self] = request{Probes: a.probes}
	return true
}

func (m *Member) endAttempt(name string) {
	if a := m.attempts[name]; a != nil {
		a.removeProbes()
		delete(m.attempts, name)
	}
}

func (m *Member) endAttempts() {
	for name := range m.attempts {
		m.endAttempt(name)
	}
}
