package sqlstore

import (
	"context"
	"fmt"
	"io/fs"
	"log/slog"
	"time"
)

// Version is the storage format that this code reads and writes.
const Version = 2

// Migration is the one transaction that brings a database up to [Version].
type Migration struct {
	Query Query
	Exec  func(ctx context.Context, sql string, args ...any) error
	// Scripts has a file migrations/NNN_name.sql for each version.
	Scripts fs.FS
	// MoveEvents moves the rows of events_1, the first format's table, to events, giving each a position.
	MoveEvents func(ctx context.Context, m *Migration) error
	Log        *slog.Logger

	reported time.Time
}

// CheckVersion refuses a database from a newer version.
func CheckVersion(version int) error {
	if version < 0 || version > Version {
		return fmt.Errorf("the store was written by a newer version of Pulsegate (schema %d; this version knows up to %d)", version, Version)
	}
	return nil
}

// Run migrates from a version, which is 0 for an empty database.
func (m *Migration) Run(ctx context.Context, from int) error {
	if err := CheckVersion(from); err != nil {
		return err
	}
	scripts, err := fs.Glob(m.Scripts, "migrations/*.sql")
	if err != nil {
		return err
	}
	if from == 0 {
		m.Log = slog.New(slog.DiscardHandler) // there is nothing to wait for
	}
	m.reported = time.Now()
	for version := from + 1; version <= Version; version++ {
		m.Log.InfoContext(ctx, "migrating the store; if this is cut short, nothing has changed", "schema", version)
		if err := m.runVersion(ctx, version, scripts[version-1]); err != nil {
			return fmt.Errorf("migrating to schema %d: %w", version, err)
		}
	}
	return nil
}

func (m *Migration) runVersion(ctx context.Context, version int, name string) error {
	script, err := fs.ReadFile(m.Scripts, name)
	if err != nil {
		return err
	}
	if err := m.Exec(ctx, string(script)); err != nil {
		return err
	}
	if version == 2 {
		return m.convertFormat1(ctx)
	}
	return nil
}

// Progress logs how far a step has come: at its end, and every two seconds until then.
func (m *Migration) Progress(ctx context.Context, step string, done, total int64) {
	if done == total || time.Since(m.reported) > 2*time.Second {
		m.reported = time.Now()
		m.Log.InfoContext(ctx, "migrating the store", "step", step, "done", done, "of", total)
	}
}
