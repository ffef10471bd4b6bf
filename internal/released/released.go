// Package released gives tests what the first release stored, in format 1. The
// files were written by that release's binary, which was then killed, and are never made again.
//
// Both stores hold these sessions of the owner:
//
//	images             two images in a message, and one of them again in a tool's result
//	cut                a turn that was streaming "@hang[]"
//	held               a message that was waiting at a stop
//	approval           a turn whose command, "echo ran > file", waits for approval
//	compacted          a compaction
//	parent, agent:…    a sub-agent that has answered
//	heartbeat:default  a person's message and then a beat, whose report is in main
//	reminders          the adding of two schedules; one has run in schedule:…, the other is yearly
//	telegram:11        a chat, with its position in a record
//	scratch:…          a stateless request that was cut, with an image in its history
//
// heartbeat:notes, agent:x, schedule:x and scratch:x are a person's own chats.
package released

import (
	"context"
	_ "embed"
	"os"
	"path/filepath"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"
)

// Each store's export from just before the kill. It has every event as clients
// were sent it, but for those of the stateless request.
var (
	//go:embed testdata/sqlite.jsonl
	SQLiteExport string
	//go:embed testdata/postgres.jsonl
	PostgresExport string
)

var (
	//go:embed testdata/sqlite.db
	database []byte
	//go:embed testdata/postgres.sql
	dump string
)

// SQLite puts the SQLite store in a data folder.
func SQLite(t testing.TB, dir string) {
	t.Helper()
	if err := os.MkdirAll(dir, 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(filepath.Join(dir, "pulsegate.db"), database, 0o600); err != nil {
		t.Fatal(err)
	}
}

// Postgres puts the PostgreSQL store in an empty database. Its node's lease has run out.
func Postgres(t testing.TB, url string) {
	t.Helper()
	conn, err := pgconn.Connect(t.Context(), url)
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close(context.WithoutCancel(t.Context()))
	if err := conn.Exec(t.Context(), dump+`UPDATE public.leases SET expires = now()`).Close(); err != nil {
		t.Fatal(err)
	}
}
