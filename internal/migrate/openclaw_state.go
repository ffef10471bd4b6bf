package migrate

import (
	"database/sql"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	_ "modernc.org/sqlite" // the driver
)

// openClawState is what OpenClaw keeps outside its config: in a database, or in older versions in JSON files.
type openClawState struct {
	keys       map[string]tree // API keys, by provider
	jobs       []tree
	paired     map[string][]string // the people who were let in, by chat app
	checklists map[string]string   // of the heartbeats, by agent
}

func (s *source) openClawState() openClawState {
	state := openClawState{keys: map[string]tree{}, paired: map[string][]string{}, checklists: map[string]string{}}
	state.jobs = s.load("cron/jobs.json").at("jobs").items()
	state.addKeys(s.load("agents/main/agent/auth-profiles.json"))
	for _, app := range []string{"telegram", "slack"} {
		state.paired[app] = s.load("credentials/" + app + "-default-allowFrom.json").or(s.load("credentials/" + app + "-allowFrom.json")).at("allowFrom").texts()
	}
	const path = "state/openclaw.sqlite"
	s.fail(path, readCopy(s.path(path), state.readDatabase))
	return state
}

func (state *openClawState) addKeys(store tree) {
	for _, name := range store.at("profiles").keys() {
		if profile := store.at("profiles", name); profile.at("type").text() == "api_key" {
			state.keys[profile.at("provider").text()] = profile.at("key").or(profile.at("keyRef"))
		}
	}
}

func (state *openClawState) readDatabase(db *sql.DB) error {
	parse := func(text string) tree {
		var value any
		_ = json.Unmarshal([]byte(text), &value) // a broken job shows as one with no prompt
		return tree{value: value}
	}
	return errors.Join(
		eachPair(db, `SELECT state_key, value_json FROM config_machine_state WHERE state_key = 'authProfiles.store'`,
			func(_, store string) { state.addKeys(parse(store)) }),
		eachPair(db, `SELECT job_id, job_json FROM cron_jobs ORDER BY sort_order`,
			func(_, job string) { state.jobs = append(state.jobs, parse(job)) }),
		eachPair(db, `SELECT channel_key, entry FROM channel_pairing_allow_entries`,
			func(app, id string) { state.paired[app] = append(state.paired[app], id) }),
		eachPair(db, `SELECT coalesce(agent_id, 'main'), coalesce(content, '') FROM cron_job_scratch JOIN cron_jobs USING (store_key, job_id) WHERE payload_kind = 'heartbeat'`,
			func(agent, checklist string) { state.checklists[agent] = checklist }),
	)
}

// eachPair runs a query of two columns. A table that this version lacks is empty.
func eachPair(db *sql.DB, query string, each func(a, b string)) error {
	rows, err := db.Query(query)
	if err != nil {
		if strings.Contains(err.Error(), "no such table") {
			return nil
		}
		return err
	}
	defer rows.Close()
	for rows.Next() {
		var a, b string
		if err := rows.Scan(&a, &b); err != nil {
			return err
		}
		each(a, b)
	}
	return rows.Err()
}

// readCopy opens a copy of a database, since even a reader leaves files beside the one that it opens.
func readCopy(path string, read func(*sql.DB) error) error {
	dir, err := os.MkdirTemp("", "pulsegate-migrate")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	copied := filepath.Join(dir, "db")
	if err := copyFile(path, copied); err != nil {
		return err
	}
	if err := copyFile(path+"-wal", copied+"-wal"); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	db, err := sql.Open("sqlite", copied)
	if err != nil {
		return err
	}
	return errors.Join(read(db), db.Close())
}
