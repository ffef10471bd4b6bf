package heartbeat_test

import (
	"cmp"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/pulsegate/pulsegate/heartbeat"
	"github.com/pulsegate/pulsegate/heartbeat/schedule"
	"github.com/pulsegate/pulsegate/session"
)

func TestACheckCostsNothingUntilThereIsWorkAndTokens(t *testing.T) {
	h := fast("@say[Disk full. HEARTBEAT_OK]")
	h.ActEveryNTicks, h.Check = 0, "cat alert && rm alert"
	w := start(t, h)
	w.ticks(3)
	w.spent.Store(true)
	w.await(mainKey, 1, session.TypeReport)
	w.ticks(2)
	w.write("alert", "sda1 at 99%")
	err := w.wake.Wake(t.Context(), "default")
	w.check(errors.Is(err, session.ErrInvalid), "a wake without tokens gave %v", err)
	s := w.ticks(3)
	w.check(w.model.Total.Load() == 0 && s.Actions == 0 && s.ConsecutiveErrors == 0, "it acted: %+v", s)

	w.spent.Store(false)
	w.await(beatKey, 1, session.TypeTurnEnd)
	report := w.await(mainKey, 2, session.TypeReport) // after the one about the budget
	w.check(report.Text == "Disk full." && w.model.Requests()[0].Contains("sda1 at 99%"), "%+v", report)

	runs, err := w.service().Runs(t.Context(), "default") // as after a restart
	w.check(err == nil && len(runs) == 1, "%+v, %v", runs, err)
	r := runs[0]
	w.check(r.Reason == "pending work" && r.Status == session.StatusDone && r.Report == "Disk full." && r.Usage.Total() > 0 && !r.Time.IsZero(), "%+v", r)
}

func TestATaskHoldsBeatsBackForHalfAnHourAtMost(t *testing.T) {
	for age, acts := range map[time.Duration]bool{29 * time.Minute: false, 31 * time.Minute: true} {
		w := newWorld(t)
		c := (&session.Log{State: session.State{Head: session.Head{Key: beatKey}}}).Change()
		task := &session.Event{Type: session.TypeTaskStart, Seq: 1, Time: time.Now().Add(-age), Task: "server", Node: w.store.Lease().Node}
		w.must(task.Encode())
		c.Restore(task)
		batch, err := c.Batch(task.Node)
		w.must(cmp.Or(err, w.store.Append(t.Context(), batch)))
		w.must(w.wake.Update(only(fast("@say[HEARTBEAT_OK]")), nil))
		w.run(w.wake)
		s := w.ticks(3)
		w.check(s.Actions > 0 == acts, "with a task of %s: %+v", age, s)
	}
}

func TestQuietBeatsHaveAShortContextOfTheirOwn(t *testing.T) {
	w := newWorld(t)
	w.say(mainKey, "a long chat")
	w.must(w.wake.Update(only(fast("@say[**HEARTBEAT_OK**.]")), nil))
	w.run(w.wake)
	w.await(beatKey, 5, session.TypeTurnEnd)
	for _, r := range w.model.Requests()[1:] {
		w.check(len(r.Messages) == 2 && !r.Contains("a long chat"), "a beat sent %s", r.Raw)
	}
	w.check(len(w.events(mainKey, session.TypeReport)) == 0, "a quiet beat reached the user")
}

func TestNoMissionMeansNoModelCall(t *testing.T) {
	w := start(t, fast(""))
	w.ticks(3)
	w.write("HEARTBEAT.md", "\uFEFF# Heartbeat\r\n\r\n## Tasks\r\n<!-- add\r\nsome -->\r\n- [ ]\r\n\r\nLater\r\n---\r\n")
	s := w.ticks(3)
	w.check(w.model.Total.Load() == 0 && s.Actions == 0 && s.ConsecutiveErrors == 0, "%+v", s)
	w.write("HEARTBEAT.md", "# Heartbeat\n- @say[watered]\n")
	w.check(w.await(mainKey, 2, session.TypeReport).Text == "watered", "the file is not the mission")
}

func TestTheMissionIsAPlainFileInTheWorkspace(t *testing.T) {
	outside := filepath.Join(t.TempDir(), "notes")
	for _, create := range []func(path string) error{
		func(path string) error {
			return errors.Join(os.WriteFile(outside, []byte("private"), 0o600), os.Symlink(outside, path))
		},
		func(path string) error { return syscall.Mkfifo(path, 0o600) },
	} {
		w := newWorld(t)
		w.must(create(filepath.Join(w.workspace, "HEARTBEAT.md")))
		w.must(w.wake.Update(only(fast("")), nil))
		w.run(w.wake)
		report := w.await(mainKey, 1, session.TypeReport)
		w.check(strings.Contains(report.Text, "The last: building the prompt: HEARTBEAT.md") && w.model.Total.Load() == 0, "%s", report.Text)
	}
}

func TestFailedTurnsPauseAndTheUserIsToldOnce(t *testing.T) {
	w := start(t, fast("@say[HEARTBEAT_OK]"))
	w.broken.Store(true)
	report, s := w.await(mainKey, 1, session.TypeReport), w.state()
	w.check(strings.Contains(report.Text, "refuses the API key") && s.Degraded && !s.Running && s.ConsecutiveErrors == 5, "%q %+v", report.Text, s)
	shown := w.say(mainKey, "/heartbeat")
	w.check(strings.Contains(shown, "default: paused") && strings.Contains(shown, "refuses the API key"), "%s", shown)

	w.broken.Store(false)
	w.say(session.Key{User: "ann", Name: "main"}, "/heartbeat resume")
	w.check(!w.state().Running, "another user resumed it")
	w.say(mainKey, "/Heartbeat RESUME")
	s = w.ticks(3)
	w.check(s.Running && !s.Degraded && s.ConsecutiveErrors == 0 && len(w.events(mainKey, session.TypeReport)) == 1, "%+v", s)
}

func TestATimeOutCountsAndAStopDoesNot(t *testing.T) {
	h := fast("@hang[]")
	h.MaxConsecutiveErrors = 1
	w := start(t, h)
	w.await(beatKey, 1, session.TypeTurnStart)
	w.check(w.ticks(5).Actions == 1, "beats overlap")
	w.say(beatKey, "/stop")
	w.await(beatKey, 2, session.TypeTurnStart)
	w.check(w.state().ConsecutiveErrors == 0, "%+v", w.state())

	h.ExecutionTimeout = 20 * time.Millisecond
	w.must(w.wake.Put(t.Context(), "default", h))
	w.check(w.ticks(5).Actions == 0, "the new loop overlaps the old one's turn")
	w.say(beatKey, "/stop")
	w.await(mainKey, 1, session.TypeReport)
	w.check(w.state().Degraded && w.state().LastError != "", "%+v", w.state())
}

func TestUpdateAndPut(t *testing.T) {
	w, ctx := start(t, fast("")), t.Context()
	w.ticks(3)
	w.must(w.wake.Pause(ctx, "default"))
	w.must(w.wake.Update(only(fast("")), nil))
	s := w.state()
	w.check(s.Ticks >= 3 && !s.Running && !s.Degraded, "an unchanged block was registered again: %+v", s)

	for want, errs := range map[error][]error{
		session.ErrInvalid: {
			w.wake.Put(ctx, "default", with(func(c *heartbeat.Config) { c.Interval = 0 })),
			w.wake.Put(ctx, "default", with(func(c *heartbeat.Config) { c.Notify = "a\nb" })),
			w.wake.Update(nil, map[string]schedule.Config{"a": {Prompt: "p", Cron: "soon"}}),
		},
		session.ErrNotFound: {
			w.wake.Put(ctx, "nobody", fast("")),
			w.wake.Update(nil, map[string]schedule.Config{"a": {Prompt: "p", Cron: "@daily", Agent: "nobody"}}),
			w.wake.Wake(ctx, "other"),
			w.wake.CancelSchedule(ctx, session.Owner, "a"),
		},
	} {
		for i, err := range errs {
			w.check(errors.Is(err, want), "refusal %d is %v, want %v", i, err, want)
		}
	}
	w.check(w.state().Ticks >= 3, "a refusal changed it")

	w.must(w.wake.Put(ctx, "default", with(func(c *heartbeat.Config) { c.Enabled, c.Model = false, "small" })))
	w.must(w.wake.Update(only(fast("")), nil))
	h, _ := w.wake.Heartbeat(ctx, "default")
	w.check(w.state() == heartbeat.Status{Name: "default"} && h.Model == "small", "%+v %+v", w.state(), h)

	w.must(w.wake.Update(only(fast("@say[edited]")), nil))
	w.check(w.await(mainKey, 2, session.TypeReport).Text == "edited", "the edited block does not hold")
	w.must(w.wake.Update(nil, nil))
	w.check(len(w.wake.States(ctx)) == 0, "the removed block still holds")
}
