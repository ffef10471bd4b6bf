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
		CREATE INDEX IF NOT EXISTS search_terms_gin ON search_terms USING gin (terms) WITH (gin_pending_list_limit = 512);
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

// matchSQL keeps the planner to the GIN index. Led by the order, it would read every row for a term that it takes to be common.
func (postgresURL) matchSQL(order order) string {
	return `SELECT string_agg(id::text, ',') FROM (SELECT id FROM search_terms
		WHERE terms @> $1 AND id + 0 >= $2 AND id + 0 < $3 ORDER BY id + 0 ` + string(order) + ` LIMIT $4) found`
}
