//go:build linux && cluster

package soak_test

import (
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/gorilla/websocket"
	"github.com/jackc/pgx/v5"

	gt "github.com/pulsegate/pulsegate/internal/gatewaytest"
)

// startCommand has g begin a turn of two commands, of which the first never ends.
func startCommand(g *gt.Gateway) (*gt.Client, gt.Sleeper) {
	c, sleeper := g.Dial("main"), gt.NewSleeper(g.T)
	c.Say(gt.Calls(gt.Exec("echo first >> ran; "+sleeper.String()), gt.Exec("echo second >> ran")))
	sleeper.Await(1)
	return c, sleeper
}

// carriedOn checks that the turn of [startCommand] was cut, and finished once with no command repeated.
func carriedOn(g *gt.Gateway, sleeper gt.Sleeper) {
	g.T.Helper()
	gt.Eventually(g.T, "the turn is carried on", func() bool { return g.Events("main").Outcome() == "done" })
	ends := settle(g, "main").Of("turn_end")
	gt.Check(g.T, len(ends) == 2 && ends[0].Status == "interrupted", "the turns: %s", ends)
	gt.Check(g.T, g.Read("ran") == "first\n" && len(sleeper.Pids()) == 0, "ran: %q; processes: %v", g.Read("ran"), sleeper.Pids())
}

func awaitReady(g *gt.Gateway, want int) {
	g.T.Helper()
	gt.Eventually(g.T, "/ready gives "+http.StatusText(want), func() bool {
		status, _ := g.HTTP("GET", "/ready", nil)
		return status == want
	})
}

func TestClusterHandsOverAtShutdown(t *testing.T) {
	c := newCluster(t, longLease)
	a, b := c.node(M{"shutdown_grace": "10ms"}), c.node()
	client, sleeper := startCommand(a)
	a.Signal(syscall.SIGTERM)
	gt.Check(t, client.CloseCode() == websocket.CloseGoingAway && a.Wait() == 0, "no clean exit")
	carriedOn(b, sleeper)
}

func TestClusterTakesOverFromAKilledNode(t *testing.T) {
	c := newCluster(t, shortLease)
	a, b := c.node(), c.node()
	_, sleeper := startCommand(a)
	a.Kill()
	carriedOn(b, sleeper)
}

func TestClusterEndsTheCommandsOfAFrozenNode(t *testing.T) {
	c := newCluster(t, shortLease)
	a, b := c.node(), c.node()
	client, sleeper := startCommand(a)
	time.Sleep(shortLease * 3 / 2)
	gt.Check(t, len(sleeper.Pids()) == 1, "the command has ended under a lease that is renewed")
	a.Signal(syscall.SIGSTOP)
	carriedOn(b, sleeper)

	a.Signal(syscall.SIGCONT)
	a.Dial("other").Turn("The thawed node serves at once.")
	client.Await(2, "turn_end")
	carriedOn(a, sleeper)
}

func TestClusterWithoutNATS(t *testing.T) {
	c := newCluster(t, longLease)
	a := c.node()
	c.nats.Stop()
	b := c.node()
	near, sleeper := startCommand(a)
	far := b.Dial("main")
	far.Command("/stop")
	gt.Check(t, far.Seen.Outcome() == "stopped" && len(sleeper.Pids()) == 0, "not stopped: %s", far.Seen)
	near.Until("turn_end")
	answer := near.Turn("@tokens[5,5]").Answer()
	gt.Check(t, far.Until("turn_end").Streamed() == answer, "the other node saw %s", far.Seen)

	gt.Must(t, c.nats.Restart())
	gt.Eventually(t, "both nodes are connected", func() bool {
		return strings.Count(a.Log(), "connected to NATS") == 2 && strings.Contains(b.Log(), "connected to NATS")
	})
	near.Say("@tokens[6000,5]")
	gt.Check(t, len(far.Until("delta").Streamed()) < 6000, "the answer did not come live")
	far.Command("/stop")
}

func TestClusterWithoutPostgreSQL(t *testing.T) {
	c := newCluster(t, shortLease)
	a, b := c.node(), c.node()
	_, sleeper := startCommand(a)
	other, message := b.Dial("other"), M{"type": "message", "id": "again", "text": "Hello."}
	c.postgres.Stop()
	other.Send(message)
	gt.Check(t, other.Next().Code == "unavailable", "the refusal: %s", other.Seen.Last())
	status, body := a.HTTP("POST", "/api/sessions/other/messages", M{"id": "again", "text": "Hello."})
	gt.Check(t, status == http.StatusServiceUnavailable && strings.Contains(body, "unavailable"), "%d %s", status, body)
	awaitReady(a, http.StatusServiceUnavailable)
	sleeper.Await(0) // with the lease

	gt.Must(t, c.postgres.Restart())
	awaitReady(a, http.StatusOK)
	awaitReady(b, http.StatusOK)
	post(b, "other", "again", "Hello.")
	gt.Check(t, other.Until("turn_end").Outcome() == "done", "on the old connection: %s", other.Seen)
	carriedOn(b, sleeper)
}

// A commit that waits for a disk or a replica cannot be cancelled, and may come after its node has given up on it.
func TestClusterRunsATurnThatIsStoredLate(t *testing.T) {
	c := newCluster(t, longLease)
	a, b := c.node(), c.node()
	stall, err := pgx.Connect(t.Context(), c.block["postgres"].(string))
	gt.Must(t, err)
	defer stall.Close(t.Context())
	_, err = stall.Exec(t.Context(), `
		CREATE FUNCTION stall() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN LOOP
			BEGIN PERFORM pg_advisory_xact_lock(1); RETURN NULL; EXCEPTION WHEN query_canceled THEN END;
		END LOOP; END $$;
		CREATE CONSTRAINT TRIGGER stall AFTER INSERT ON events INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION stall();
		SELECT pg_advisory_lock(1)`)
	gt.Must(t, err)
	status, body := a.HTTP("POST", "/api/sessions/main/messages", M{"id": "late", "text": "Hello."})
	gt.Check(t, status == http.StatusServiceUnavailable, "%d %s", status, body)
	time.Sleep(2 * time.Second) // a sweep finds nothing
	gt.Must(t, stall.Close(t.Context()))
	post(b, "main", "late", "Hello.")
	gt.Check(t, len(settle(b, "main")) == 4, "the log: %s", b.Events("main"))
}

func TestClusterStartsTogetherOnAnEmptyDatabase(t *testing.T) {
	c := newCluster(t, longLease)
	gt.Binary(t)
	nodes := make([]*gt.Gateway, 4)
	for i := range nodes {
		nodes[i] = c.prepare(M{"cluster": c.block})
	}
	together(t, len(nodes), func(i int) { nodes[i].Run() })
	for i, g := range nodes {
		gt.Check(t, g.Dial("main").Turn("Hello.").Last().Seq == 4*(i+1), "node %d has a log of its own", i)
	}
}

func TestClusterImportsFromASingleMachine(t *testing.T) {
	c := newCluster(t, longLease)
	single := c.start()
	l := startLoad(plan{jobs: everything(), sessions: 4, stops: 0.2}, single)
	l.serve(40)
	l.verify(single)
	single.Dial("planner").Use("schedule", M{"action": "add", "prompt": "Water the ferns.", "at": "2999-01-01T09:00"})
	_, sleeper := startCommand(single)
	before := map[string]gt.Frames{}
	for _, session := range sessionsOf(single) {
		before[session] = single.Events(session)
	}
	single.Kill()

	file, node := filepath.Join(t.TempDir(), "export.jsonl"), c.prepare(M{"cluster": c.block})
	node.WriteConfig()
	for _, step := range []struct {
		*gt.Gateway
		args []string
	}{{single, []string{"export", "--output", file}}, {node, []string{"import", file}}} {
		output, err := step.Command(slices.Concat([]string{"sessions"}, step.args, []string{"--config", step.ConfigPath})...).CombinedOutput()
		gt.Check(t, err == nil, "%s: %v: %s", step.args[0], err, output)
	}

	node.Run()
	for session, old := range before {
		log := settle(node, session)
		gt.Check(t, len(log) >= len(old) && checksum(log[:len(old)]) == checksum(old), "session %s has changed", session)
	}
	_, schedules := node.HTTP("GET", "/api/schedules", nil)
	gt.Check(t, strings.Contains(schedules, "Water the ferns."), "the schedules: %s", schedules)
	gt.Check(t, node.Events("main").Outcome() == "interrupted", "the open turn: %s", node.Events("main"))
	node.Dial("main").Turn("@say[Here we are.]")
	gt.Check(t, strings.Count(node.Read("ran"), "first") == 1 && len(sleeper.Pids()) == 0, "the cut command ran again")
}
