package e2e_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	. "github.com/pulsegate/pulsegate/internal/gatewaytest" //nolint:revive // the words that these tests are written in
)

func crash(g *Gateway) {
	g.Kill()
	g.Run()
}

func TestHeartbeatSessionBelongsToItsAgentBeforeTheFirstBeat(t *testing.T) {
	g := start(t, M{"agents": M{"default": M{}, "ops": M{"prompt": "You run operations.", "heartbeat": M{"interval": "1h", "mission": "@say[news]"}}}})
	g.Dial("heartbeat:ops").Turn("hello")
	Check(t, g.LastRequest().Contains("You run operations."), "a person's message ran as another agent")
	expect(g, Token, 204, "POST /api/heartbeats/ops/wake", nil)
	g.Dial("main", "since=0").Until("report")
	Check(t, g.LastRequest().Contains("You run operations."), "the beat ran as another agent")

	g.Dial("heartbeat:notes").Turn("hello")
	contains(t, get(g, Token, "/api/sessions/heartbeat:notes"), `"kind":"chat"`)
}

func TestHeartbeatKeepsAPutAndAPauseOverACrash(t *testing.T) {
	g := start(t, nil)
	expect(g, Token, 204, "PUT /api/heartbeats/default", M{"interval": "1h", "mission": "@say[news]"})
	expect(g, Token, 204, "POST /api/heartbeats/default/pause", nil)
	crash(g)
	Check(t, !pulseOf(g).Running, "the pause was lost")
	expect(g, Token, 204, "POST /api/heartbeats/default/wake", nil)
	Check(t, g.Dial("main", "since=0").Until("report").Last().Text == "news", "the settings were lost")
}

func TestHeartbeatThatCannotWorkSaysWhyOnce(t *testing.T) {
	for name, c := range map[string]struct {
		settings        M
		problem, detail string
		wake            string // the reply to /heartbeat wake
	}{
		"typo":        {M{"check": "lss inbox"}, "check_failed", "lss", "Woke"},
		"piped typo":  {M{"check": "lss inbox | grep ."}, "check_failed", "lss", "Woke"},
		"open quote":  {M{"check": "ls 'inbox"}, "check_failed", "its check fails", "Woke"},
		"slow check":  {M{"check": "sleep 60", "check_timeout": "20ms"}, "check_failed", "check_timeout", "Woke"},
		"no mission":  {M{}, "no_mission", "HEARTBEAT.md", "no mission"},
		"spent funds": {M{"mission": "@say[HEARTBEAT_OK]", "act_every_n_ticks": 1, "daily_tokens": 1}, "budget_spent", "daily_tokens", "is spent"},
	} {
		t.Run(name, func(t *testing.T) {
			c.settings["interval"] = "20ms"
			g := start(t, beating(c.settings))
			main := g.Dial("main", "since=0")
			contains(t, main.Until("report").Last().Text, c.detail)
			contains(t, get(g, Token, "/api/status"), `"problem":"`+c.problem+`"`, c.detail)
			contains(t, main.Command("/heartbeat"), c.detail)

			crash(g)
			awaitTicks(g, 4)
			reports := g.Events("main").Of("report")
			Check(t, len(reports) == 1, "the owner was told %s", reports)
			Check(t, pulseOf(g).Errors == 0, "it counts toward a pause: %+v", pulseOf(g))

			main = g.Dial("main")
			contains(t, g.Dial("desk").Command("/heartbeat wake"), c.wake)
			if c.wake == "Woke" {
				contains(t, main.Until("report").Last().Text, "found no work")
			} else {
				contains(t, expect(g, Token, 400, "POST /api/heartbeats/default/wake", nil), c.wake)
			}
		})
	}
}

func TestHeartbeatProblemEndsWithItsCause(t *testing.T) {
	g := start(t, beating(M{"interval": "20ms", "act_every_n_ticks": 0}))
	g.Dial("main", "since=0").Until("report")
	g.Write("HEARTBEAT.md", "Water the plants.")
	Eventually(t, "the problem is gone", func() bool { return strings.Contains(get(g, Token, "/health"), `"problem":""`) })
}

func TestHeartbeatWaitsForAnApprovalOverACrash(t *testing.T) {
	config := beating(M{"interval": "20ms", "act_every_n_ticks": 1, "max_consecutive_errors": 1, "mission": Calls(Exec("echo once >> count"))})
	config["tools"] = M{"exec": M{"mode": "ask"}}
	g := start(t, config)
	ask := g.Dial("heartbeat:default", "since=0").Until("approval").Last()
	awaitTicks(g, 5)
	crash(g)
	awaitTicks(g, 5)
	beats, p := g.Events("heartbeat:default").Of("message"), pulseOf(g)
	Check(t, len(beats) == 1, "beats piled up behind the approval: %s", beats)
	Check(t, p.Running && p.Errors == 0, "the wait counts as an error: %+v", p)

	expect(g, Token, 204, "POST /api/sessions/heartbeat:default/approve", M{"call": ask.Call, "allow": true})
	Eventually(t, "the next beat begins", func() bool { return len(g.Events("heartbeat:default").Of("message")) == 2 })
	Check(t, g.Read("count") == "once\n", "the command ran as %q", g.Read("count"))
}

// importJobs stores the owner's jobs as an export of format 1 has them. They are due now, and then each second.
func importJobs(g *Gateway, notify string, promptsByID map[string]string) {
	var jobs []M
	for id, prompt := range promptsByID {
		jobs = append(jobs, M{"id": id, "agent": "default", "prompt": prompt, "every_seconds": 1, "next": "2020-01-01T00:00:00Z",
			"notify": M{"name": notify}, "session": M{"name": "schedule:" + id}})
	}
	record := M{"type": "record", "name": "schedules/user/", "value": []byte(JSON(jobs))}
	expect(g, Token, 200, "POST /api/import", `{"type":"archive","format":1}`+"\n"+JSON(record)+"\n"+`{"type":"end"}`)
}

func TestScheduleGoesWithItsSession(t *testing.T) {
	g := start(t, M{"schedules": M{"clock": M{"every": "1s", "prompt": "@say[tick]", "notify": "clock"}}})
	c := g.Dial("a")
	c.Turn(`@call[{"name":"schedule","args":{"action":"add","in_seconds":1,"prompt":"\u0040say[done]"}}]`)
	c.Until("report")
	prompts := map[string]string{"slow": "@hang[]"}
	for i := range 10 {
		prompts[fmt.Sprint("quick", i)] = "@say[news]"
	}
	importJobs(g, "b", map[string]string{"other": "@say[other]"})
	g.Dial("b", "since=0").Until("report")
	importJobs(g, "a", prompts)
	c.Until("report") // while the others are due or running
	for _, name := range []string{"a", "schedule:other", "clock"} {
		expect(g, Token, 204, "DELETE /api/sessions/"+name, nil)
	}

	jobs := decode[struct{ Schedules []struct{ ID string } }](t, get(g, Token, "/api/schedules")).Schedules
	Check(t, fmt.Sprint(jobs) == "[{clock}]", "the jobs that are left: %v", jobs)
	g.Dial("clock").Await(2, "report") // by now each of them would have run again
	var left []string
	for _, s := range decode[struct{ Sessions []struct{ Key string } }](t, get(g, Token, "/api/sessions")).Sessions {
		left = append(left, s.Key)
	}
	slices.Sort(left)
	Check(t, slices.Equal(left, []string{"b", "clock", "schedule:clock"}), "the sessions that are left: %q", left)
	awaitRequests(g, 0)
}
