package search

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/pulsegate/pulsegate/tools"
)

const (
	defaultHits   = 10
	maxHits       = 50
	notesShown    = 3 // beside each page of ten hits
	defaultAround = 3
	maxAround     = 12
)

type toolArgs struct {
	Query  string `json:"query,omitempty" jsonschema:"words or a question; quote a phrase"`
	After  string `json:"after,omitempty" jsonschema:"from this day, as 2030-01-31"`
	Before string `json:"before,omitempty" jsonschema:"before this day"`
	Limit  int    `json:"limit,omitempty"`
	Offset int    `json:"offset,omitempty"`
	Around string `json:"around,omitempty" jsonschema:"instead of a query: a hit's id, to read it with what surrounds it"`
}

// Tool returns search_history, which finds only what belongs to the user who calls it. zone gives a user's time zone.
func (x *Index) Tool(zone func(ctx context.Context, user string) *time.Location) tools.Tool {
	const description = "Search the user's earlier conversations, attachments and memory notes."
	return tools.New("search_history", description, func(ctx context.Context, call tools.Call, a toolArgs) (string, error) {
		zone := zone(ctx, call.Session.User)
		switch {
		case a.Limit < 0 || a.Offset < 0:
			return "", errors.New("limit and offset cannot be negative")
		case a.Around != "":
			around, err := x.Around(ctx, call.Session.User, call.Workspace, a.Around, min(cmp.Or(a.Limit, defaultAround), maxAround))
			return Describe(around.Hits, zone), err
		case strings.TrimSpace(a.Query) == "":
			return "", errors.New("give a query, or a hit's id as around")
		}
		after, errAfter := ParseTime("after", a.After, zone)
		before, errBefore := ParseTime("before", a.Before, zone)
		if err := cmp.Or(errAfter, errBefore); err != nil {
			return "", err
		}
		return x.recall(ctx, call, zone, Query{User: call.Session.User, Text: a.Query, After: after, Before: before,
			Offset: min(a.Offset, 2*maxRanked), Limit: min(cmp.Or(a.Limit, defaultHits), maxHits)})
	})
}

// recall shows notes first, since they are where the user corrects what was once said.
func (x *Index) recall(ctx context.Context, call tools.Call, zone *time.Location, q Query) (string, error) {
	r := x.prepare(ctx, q)
	present, err := x.present(ctx, call.Session)
	if err != nil {
		return "", err
	}
	said, err := x.rank(ctx, r, "", present)
	if err != nil {
		return "", err
	}
	share := func(hits int) int { return (hits*notesShown + defaultHits - 1) / defaultHits }
	r.Offset, r.Limit = share(q.Offset), max(share(q.Offset+q.Limit)-share(q.Offset), 1)
	notes, err := x.rankNotes(ctx, r, call.Workspace)
	if err != nil {
		return "", err
	}
	text := cmp.Or(Describe(notes.Hits, zone)+Describe(said.Hits, zone), "[No matches.]\n")
	if len(notes.Hits) > 0 && len(said.Hits) > 0 {
		text += "[Where they disagree, a note outranks a conversation that is older.]\n"
	}
	if said.More || notes.More {
		text += fmt.Sprintf("[There are more, from offset %d.]\n", q.Offset+q.Limit)
	}
	if said.Warning != "" {
		text += "[" + said.Warning + "]\n"
	}
	return text, nil
}

// Describe returns a line for each hit, with its time in a zone.
func Describe(hits []Hit, zone *time.Location) string {
	var out strings.Builder
	for _, h := range hits {
		when, text := h.Time.In(zone), strings.ReplaceAll(strings.TrimSpace(h.Text), "\n", "\n  ") // no text passes for another hit
		if h.Key.Name == "" {
			fmt.Fprintf(&out, "[note %q, %s, id %s] %s\n", h.File, when.Format(time.DateOnly), h.ID, text)
			continue
		}
		if h.File != "" {
			h.Speaker = fmt.Sprintf("attachment %q", h.File)
		}
		fmt.Fprintf(&out, "[session %q, %s, id %s] %s: %s\n", h.Key.Name, when.Format(time.RFC3339), h.ID, h.Speaker, text)
	}
	return out.String()
}

// ParseTime reads the value of a bound in time: a day or a time, in a zone unless it has an offset. "" is the zero time.
func ParseTime(name, value string, zone *time.Location) (time.Time, error) {
	if value == "" {
		return time.Time{}, nil
	}
	for _, layout := range []string{time.DateOnly, "2006-01", time.RFC3339, "2006-01-02T15:04:05", "2006-01-02T15:04"} {
		if t, err := time.ParseInLocation(layout, value, zone); err == nil {
			return t, nil
		}
	}
	return time.Time{}, fmt.Errorf("%s must be a day such as 2030-01-31, or a time such as 2030-01-31T09:00:00Z, not %.64q", name, value)
}
