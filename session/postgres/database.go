package postgres

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"strconv"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/pulsegate/pulsegate/session/internal/sqlstore"
)

// timeout bounds each call, from the wait for a connection to the last row.
const timeout = 5 * time.Second

var errSilent = errors.New("no answer in time")

func parseURL(url string, lease time.Duration) (*pgxpool.Config, error) {
	config, err := pgxpool.ParseConfig(url)
	if err != nil {
		// pgx quotes the URL, and cannot always find the password in a malformed one.
		return nil, errors.New("the PostgreSQL URL is not valid, or names a file that cannot be read; " +
			"its form is postgres://user:password@host:5432/database?sslmode=verify-full, with special characters percent-encoded")
	}
	conn := config.ConnConfig
	conn.ConnectTimeout = cmp.Or(conn.ConnectTimeout, timeout)
	config.PingTimeout = timeout / 5
	milliseconds := func(d time.Duration) string { return strconv.FormatInt(d.Milliseconds(), 10) }
	for name, value := range map[string]string{
		"application_name":                    "pulsegate",
		"synchronous_commit":                  "on",
		"statement_timeout":                   milliseconds(timeout),
		"idle_in_transaction_session_timeout": milliseconds(max(lease, time.Second)),
		// Every statement finds its rows by key. A plan made while a table was
		// small must not be a scan of it once it has grown.
		"enable_seqscan":   "off",
		"enable_hashjoin":  "off",
		"enable_mergejoin": "off",
		"plan_cache_mode":  "force_generic_plan",
		"jit":              "off",
	} {
		conn.RuntimeParams[name] = cmp.Or(conn.RuntimeParams[name], value)
	}
	// The write functions check what others have committed after they get their locks.
	conn.RuntimeParams["default_transaction_isolation"] = "read committed"
	return config, nil
}

// A database is a pool of connections whose calls end in bounded time.
type database struct {
	pool   *pgxpool.Pool
	hangUp context.CancelFunc // closes every socket
}

func connect(config *pgxpool.Config, size int32, setUp func(context.Context, *pgx.Conn) error) (*database, error) {
	config = config.Copy()
	config.MaxConns, config.MinConns, config.MinIdleConns = size, 0, 0
	config.AfterConnect = setUp
	config.BeforeClose = func(conn *pgx.Conn) {
		if conn.IsClosed() { // it has failed, and must not keep its place while pgx drains it
			conn.PgConn().Conn().Close()
		}
	}
	open, hangUp := context.WithCancel(context.Background())
	dial := config.ConnConfig.DialFunc
	config.ConnConfig.DialFunc = func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := dial(ctx, network, address)
		if err != nil {
			return nil, err
		}
		return &socket{conn, context.AfterFunc(open, func() { conn.Close() })}, nil
	}
	pool, err := pgxpool.NewWithConfig(context.Background(), config)
	if err != nil {
		hangUp()
		return nil, err
	}
	return &database{pool, hangUp}, nil
}

type socket struct {
	net.Conn
	forget func() bool
}

func (s *socket) Close() error {
	s.forget()
	return s.Conn.Close()
}

// close does not wait the 15 s that pgx allows a silent server for saying goodbye.
func (db *database) close() {
	defer db.hangUp()
	defer time.AfterFunc(100*time.Millisecond, db.hangUp).Stop()
	db.pool.Close()
}

// query is a [sqlstore.Query].
func (db *database) query(ctx context.Context, sql string, args []any, each func(sqlstore.Row) (bool, error)) error {
	ctx, cancel := context.WithTimeoutCause(ctx, timeout, errSilent)
	defer cancel()
	rows, _ := db.pool.Query(ctx, sql, args...) // rows.Err has the error
	return db.explain(ctx, eachRow(rows, each))
}

func eachRow(rows pgx.Rows, each func(sqlstore.Row) (more bool, err error)) (err error) {
	for more := true; more && err == nil && rows.Next(); {
		more, err = each(rows)
	}
	rows.Close() // waits for the commit
	return cmp.Or(err, rows.Err())
}

// exec reports whether a statement matched any row.
func (db *database) exec(ctx context.Context, sql string, args ...any) (matched bool, err error) {
	ctx, cancel := context.WithTimeoutCause(ctx, timeout, errSilent)
	defer cancel()
	tag, err := db.pool.Exec(ctx, sql, args...)
	return tag.RowsAffected() > 0, db.explain(ctx, err)
}

func (db *database) explain(ctx context.Context, err error) error {
	if err == nil {
		return nil
	}
	if errors.Is(context.Cause(ctx), errSilent) {
		err = errSilent
	}
	return fmt.Errorf("PostgreSQL: %w", err)
}
