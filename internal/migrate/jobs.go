package migrate

import (
	"fmt"
	"time"

	"github.com/pulsegate/pulsegate/gateway/config"
)

// workTime is what a beat may take. The peers' beats are whole turns, for which the gateway's default is short.
const workTime = "10m"

// addHeartbeat has an agent act at each tick, as the peers' do, and returns the block.
func (s *setup) addHeartbeat(agent, every string) block {
	beat := block{"interval": every, "act_every_n_ticks": 1, "execution_timeout": workTime, "notify": s.ownerChat()}
	s.config.under("agents", agent)["heartbeat"] = beat
	return beat
}

// job is a scheduled prompt.
type job struct {
	name, agent, prompt string
	cron, zone          string
	every               time.Duration
	at                  time.Time
	app, to             string // where its answer goes
	paused              bool
}

func (s *setup) addJob(j job) {
	what := fmt.Sprintf("the schedule %q", j.name)
	switch {
	case j.paused:
		s.leave("The schedule %q, which is switched off.", j.name)
		return
	case j.every == 0 && !j.at.IsZero() && j.at.Before(time.Now()):
		s.leave("The schedule %q, whose time has passed.", j.name)
		return
	}
	b := block{"prompt": literal(j.prompt), "cron": j.cron, "timezone": j.zone, "every": duration(int64(j.every/time.Second), time.Second),
		"notify": s.chat(what, j.app, j.to)}
	if j.agent != config.DefaultAgent {
		b["agent"] = j.agent
	}
	if !j.at.IsZero() {
		b["at"] = j.at.UTC().Format(time.RFC3339)
	}
	schedules := s.config.under("schedules")
	schedules[freeName(schedules, j.name, "job")] = b
}

// addClawJob brings a job in the form that OpenClaw, nanobot and PicoClaw share.
func (s *setup) addClawJob(t tree, agent string) {
	when, payload := t.at("schedule"), t.at("payload")
	j := job{
		name: t.at("name").or(t.at("id")).text(), agent: agent, paused: t.at("enabled").isFalse(),
		prompt: payload.at("message").or(payload.at("text")).text(),
		cron:   when.at("expr").text(), zone: when.at("tz").text(), every: time.Duration(when.at("everyMs").number()) * time.Millisecond,
		app: t.at("delivery", "channel").or(payload.at("originChannel")).or(payload.at("channel")).text(),
		to:  t.at("delivery", "to").or(payload.at("originChatId")).or(payload.at("to")).text(),
	}
	if j.at, _ = time.Parse(time.RFC3339, when.at("at").text()); when.at("atMs").or(when.at("anchorMs")).number() > 0 {
		j.at = time.UnixMilli(when.at("atMs").or(when.at("anchorMs")).number())
	}
	if j.prompt == "" || !payload.at("command").empty() {
		s.leave("The schedule %q, which is a command or a chore of %s's own, not a prompt.", j.name, s.peer)
		return
	}
	s.addJob(j)
}
