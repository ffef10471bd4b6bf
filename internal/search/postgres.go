package search

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/jackc/pgx/v5/stdlib"
)

// Postgres keeps an index in tables beside the store's, with GIN. The nodes of a cluster share it.
func Postgres(url string) Database { return postgresURL(url) }

type postgresURL string

// lockSchema has nodes take turns in creating and dropping the tables.
const lockSchema = `SELECT pg_advisory_xact_lock(2, 0);`

func (u postgresURL) connect(ctx context.Context) (*sql.DB, error) {
	config, err := pgxpool.ParseConfig(string(u))
	if err != nil {
		return nil, errors.New("the PostgreSQL URL is not valid") // pgx would quote the password
	}
	maps.Copy(config.ConnConfig.RuntimeParams, map[string]string{
		"application_name":                    "pulsegate search",
		"synchronous_commit":                  "off", // a crash may lose the last commits, with the cursor that they moved
		"idle_in_transaction_session_timeout": "15s", // a frozen node must not keep the others from indexing
		"default_transaction_isolation":       "read committed",
		"plan_cache_mode":                     "force_custom_plan", // the best plan depends on how common a term is
		"enable_seqscan":                      "off",               // by which a common term would cost every row
		"max_parallel_workers_per_gather":     "0",
		"jit":                                 "off",
	})
	config.ConnConfig.DefaultQueryExecMode = pgx.QueryExecModeDescribeExec // statements with lists of ids are not worth keeping
	db := stdlib.OpenDB(*config.ConnConfig)
	var exists bool
	if err := db.QueryRowContext(ctx, `SELECT to_regclass('search_terms') IS NOT NULL`).Scan(&exists); err != nil || exists {
		return db, err
	}
	_, err = db.ExecContext(ctx, lockSchema+fmt.Sprintf(tables, "bigint", "bytea", format)+`
		CREATE TABLE IF NOT EXISTS search_terms (id bigint PRIMARY KEY, terms bigint[] NOT NULL) WITH (toast_tuple_target = 8160);
		CREATE INDEX IF NOT EXISTS search_terms_gin ON search_terms USING gin (terms, (`+periodSQL+`)) WITH (gin_pending_list_limit = 512);
		UPDATE search_state SET format = 0 WHERE position <> '' AND NOT EXISTS (SELECT FROM search_terms)`)
	return db, err
}

func (postgresURL) discard(ctx context.Context, db *sql.DB) error {
	if db == nil {
		return nil
	}
	defer db.Close()
	_, err := db.ExecContext(ctx, lockSchema+
		`DROP TABLE IF EXISTS search_state, search_sources, search_passages, search_terms, search_unread, search_unembedded, search_vectors`)
	return err
}

func (postgresURL) damaged(err error) bool {
	const undefinedTable, dataCorrupted, indexCorrupted = "42P01", "XX001", "XX002"
	e, ok := errors.AsType[*pgconn.PgError](err)
	return ok && (e.Code == undefinedTable || e.Code == dataCorrupted || e.Code == indexCorrupted)
}

func (postgresURL) encode(terms []term) any {
	numbers := make([]int64, len(terms))
	for i, t := range terms {
		numbers[i] = int64(t)
	}
	return numbers
}

func (postgresURL) insertRows(ctx context.Context, tx *sql.Tx, statement string, rows [][]any) error {
	for some := range slices.Chunk(rows, rowsInHand) {
		var values []string
		var args []any
		for _, row := range some {
			marks := make([]string, len(row))
			for i := range row {
				marks[i] = "$" + strconv.Itoa(len(args)+i+1)
			}
			values, args = append(values, "("+strings.Join(marks, ",")+")"), append(args, row...)
		}
		if _, err := tx.ExecContext(ctx, fmt.Sprintf(statement, strings.Join(values, ",")), args...); err != nil {
			return err
		}
	}
	return nil
}

func (postgresURL) termColumns() (id, terms string) { return "id", "terms" }

// A period is 2^28 ms, about three days. GIN has each passage's period beside its terms.
const (
	periodBits = 49 // of an id, that lie below its period
	periodSQL  = `ARRAY[id >> 49]`
)

// first reads ever longer windows of time, from the newest, until it has enough. GIN keeps
// no order, so a single query would read every passage that has a common term.
func (u postgresURL) first(ctx context.Context, c conn, terms []term, within ids, order order, limit int) (found []int64, err error) {
	read := func(condition string, args ...any) error {
		// The + 0 keeps the planner from the primary key, by which it would read every row for a term that it takes to be common.
		some, err := c.numbers(ctx, `SELECT string_agg(id::text, ',') FROM (SELECT id FROM search_terms
			WHERE terms @> $1 AND id + 0 >= $2 AND id + 0 < $3`+condition+` ORDER BY id + 0 `+string(order)+` LIMIT $4) found`,
			append([]any{pgx.QueryExecModeCacheStatement, u.encode(terms), within.from, within.to, limit - len(found)}, args...)...)
		found = append(found, some...)
		return err
	}
	if order == newestFirst {
		newest, err := c.numbers(ctx, `SELECT max(id)::text FROM search_terms WHERE id < $1`, pgx.QueryExecModeCacheStatement, within.to)
		if err != nil || len(newest) == 0 {
			return nil, err
		}
		within.to = newest[0] + 1
		for _, length := range []int64{1, 3, 9, 27} {
			periods := make([]int64, length)
			for i := range periods {
				periods[i] = (within.to-1)>>periodBits - int64(i)
			}
			err := read(` AND `+periodSQL+` && $5`, periods)
			within.to = periods[length-1] << periodBits
			if err != nil || len(found) == limit || within.to <= within.from {
				return found, err
			}
		}
	}
	err = read("")
	return found, err
}
