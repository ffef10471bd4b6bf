package schedule

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/pulsegate/pulsegate/internal/zone"
	"github.com/pulsegate/pulsegate/session"
	"github.com/pulsegate/pulsegate/tools"
)

type toolArgs struct {
	Action   string `json:"action" jsonschema:"add, list, cancel, change, pause, resume or run"`
	Prompt   string `json:"prompt,omitempty" jsonschema:"what to do then, without this chat"`
	At       string `json:"at,omitempty" jsonschema:"like 2030-01-31T09:00"`
	In       int64  `json:"in_seconds,omitempty"`
	Every    int64  `json:"every_seconds,omitempty"`
	Cron     string `json:"cron,omitempty"`
	Timezone string `json:"timezone,omitempty" jsonschema:"IANA name"`
	Notify   string `json:"notify,omitempty" jsonschema:"another chat, like telegram"`
	ID       string `json:"id,omitempty"`
}

// Tool returns the schedule tool, with which a model manages its user's jobs.
func (s *Scheduler) Tool() tools.Tool {
	const description = "Run a prompt later, once (at or in_seconds) or repeatedly (every_seconds or cron). The answer appears in this chat."
	tool := tools.New("schedule", description, s.serveCall)
	run := tool.Run
	tool.Run = func(ctx context.Context, call tools.Call) (tools.Result, error) {
		call.Args = withoutBlanks(call.Args)
		return run(ctx, call)
	}
	return tool
}

// withoutBlanks drops the 0 and "" with which models fill unused fields of either type.
func withoutBlanks(args json.RawMessage) json.RawMessage {
	var fields map[string]any
	if json.Unmarshal(args, &fields) != nil {
		return args
	}
	maps.DeleteFunc(fields, func(_ string, v any) bool { return v == 0.0 || v == "" || v == "0" })
	args, _ = json.Marshal(fields) // what was JSON is JSON again
	return args
}

func (s *Scheduler) serveCall(ctx context.Context, call tools.Call, args toolArgs) (string, error) {
	user := call.Session.User
	if slices.Contains([]string{"add", "change", "resume", "run"}, args.Action) && call.Origin != session.SourceUser {
		// Otherwise a job could keep itself going for ever.
		return "", fmt.Errorf("only a user's own request can %s a schedule; do the task now instead", args.Action)
	}
	switch args.Action {
	case "add":
		return s.add(ctx, call, args)
	case "list":
		return s.describe(ctx, user)
	case "cancel":
		return confirm("Cancelled.", s.Cancel(ctx, user, args.ID))
	case "change":
		when, err := s.When(ctx, user, args.ID, args.times())
		if err != nil {
			return "", err
		}
		job, err := s.Change(ctx, user, args.ID, Change{Prompt: args.Prompt, When: when, Notify: args.Notify})
		return confirm("Changed "+job.summary()+".", err)
	case "pause", "resume":
		job, err := s.Change(ctx, user, args.ID, Change{Paused: new(args.Action == "pause")})
		return confirm(job.summary()+".", err)
	case "run":
		return confirm("Started. Its answer comes as a report.", s.RunNow(ctx, user, args.ID))
	}
	return "", errors.New("action must be add, list, cancel, change, pause, resume or run")
}

func confirm(text string, err error) (string, error) {
	if err != nil {
		return "", err
	}
	return text, nil
}

func (a toolArgs) times() Times {
	return Times{At: a.At, In: a.In, Every: a.Every, Cron: a.Cron, Timezone: a.Timezone}
}

func (s *Scheduler) add(ctx context.Context, call tools.Call, args toolArgs) (string, error) {
	notify := call.Session
	when, err := s.When(ctx, notify.User, "", args.times())
	if err == nil && args.Notify != "" {
		notify.Name, err = s.chat(ctx, notify.User, args.Notify)
	}
	if err != nil {
		return "", err
	}
	job, err := s.Add(ctx, notify, call.Agent, args.Prompt, when)
	if notify != call.Session {
		return confirm(fmt.Sprintf("Scheduled %s, for the chat %s.", job.summary(), notify.Name), err)
	}
	return confirm("Scheduled "+job.summary()+".", err)
}

func (s *Scheduler) describe(ctx context.Context, user string) (string, error) {
	jobs, err := s.List(ctx, user)
	var lines []string
	for _, job := range jobs {
		lines = append(lines, fmt.Sprintf("%s: %s (for the chat %s)", job.summary(), session.Excerpt(job.Prompt, 150), job.Notify.Name))
	}
	return confirm(cmp.Or(strings.Join(lines, "\n"), "No schedules."), err)
}

// summary gives a job's id and times.
func (j Job) summary() string {
	repeats := "once"
	if j.Cron != "" {
		repeats = "cron " + j.Cron
	} else if j.Every > 0 {
		repeats = fmt.Sprint("every ", time.Duration(j.Every)*time.Second)
	}
	if j.Paused {
		return fmt.Sprintf("%s (%s, paused)", j.ID, repeats)
	}
	next := "never"
	if location, err := zone.Load(j.Timezone); err == nil && !j.Next.IsZero() {
		next = j.Next.In(location).Format("Mon 2006-01-02 15:04:05 -07:00")
	}
	return fmt.Sprintf("%s (%s, next %s)", j.ID, repeats, next)
}
