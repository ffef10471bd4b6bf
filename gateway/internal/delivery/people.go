package delivery

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/pulsegate/pulsegate/agentloop"
	"github.com/pulsegate/pulsegate/gateway/channel"
	"github.com/pulsegate/pulsegate/session"
)

// keptStrangers is how many of the refused senders the owner can look up.
const keptStrangers = 50

// person is a sender that the config does not name.
type person struct {
	ID   string    `json:"id"`
	Name string    `json:"name,omitempty"`
	Time time.Time `json:"time"`
}

// people is a channel's record of them.
type people struct {
	Admitted  []person `json:"admitted"`
	Strangers []person `json:"strangers"` // the latest last
}

// take removes a person from a list. Only their id is set if they were not in it.
func take(list *[]person, id string) (p person, found bool) {
	i := slices.IndexFunc(*list, func(p person) bool { return p.ID == id })
	if i < 0 {
		return person{ID: id}, false
	}
	p, *list = (*list)[i], slices.Concat((*list)[:i], (*list)[i+1:])
	return p, true
}

func (b *bot) changePeople(ctx context.Context, change func(*people)) error {
	return session.UpdateRecord(ctx, b.store, b.record("people"), func(p *people) error {
		change(p)
		return nil
	})
}

// admits reports whether m's sender may speak. A stranger is told why not, and
// noted for the owner: once a minute at most, so that strangers cost little.
func (b *bot) admits(ctx context.Context, m channel.Message) (bool, error) {
	if allows(b.info.Access, m.Sender) {
		return true, nil
	}
	known, err := session.ReadRecord[people](ctx, b.store, b.record("people"))
	if _, admitted := take(&known.Admitted, m.Sender); admitted || err != nil {
		return admitted, err
	}
	if last, _ := take(&known.Strangers, m.Sender); time.Since(last.Time) < time.Minute || !b.refusals.Allow() {
		return false, nil
	}
	b.log.Info("refused a stranger", "sender", m.Sender)
	err = b.changePeople(ctx, func(p *people) {
		take(&p.Strangers, m.Sender)
		p.Strangers = append(p.Strangers, person{m.Sender, session.Excerpt(m.Name, 64), time.Now()})
		p.Strangers = p.Strangers[max(0, len(p.Strangers)-keptStrangers):]
	})
	if err == nil {
		b.tell(m.Chat, fmt.Sprintf("This bot is private. Your id is %[2]s. Its owner can let you in with /admit %[1]s:%[2]s", b.info.Name, m.Sender))
	}
	return false, err
}

// Admits reports whether a user such as "telegram:12345" still has a way in:
// a person who is allowed or admitted, or any group of a channel that is set up.
func (h *Hub) Admits(ctx context.Context, user string) (bool, error) {
	b, chat := h.find(user)
	if b == nil {
		return false, nil
	}
	if !b.isPerson(chat.ID) || allows(b.info.Access, chat.ID) {
		return true, nil
	}
	known, err := session.ReadRecord[people](ctx, b.store, b.record("people"))
	_, admitted := take(&known.Admitted, chat.ID)
	return admitted, err
}

// Commands returns the owner's /people, /admit and /remove, or none if there is no channel.
func (h *Hub) Commands() []agentloop.Command {
	if len(h.bots) == 0 {
		return nil
	}
	return []agentloop.Command{
		{Name: "people", Help: "list who may use the chat apps, and who was refused", Run: ownerOnly(h.listPeople)},
		{Name: "admit", Args: "<app:id>", Help: "let a person use a chat app", Run: ownerOnly(h.onPerson((*bot).admit))},
		{Name: "remove", Args: "<app:id>", Help: "take an admission back, and stop that person's work", Run: ownerOnly(h.onPerson((*bot).remove))},
	}
}

type commandFunc = func(context.Context, agentloop.Invocation) (string, error)

func ownerOnly(run commandFunc) commandFunc {
	return func(ctx context.Context, in agentloop.Invocation) (string, error) {
		if in.State.Key.User != session.Owner {
			return "Only the owner can do that, and not in a group.", nil
		}
		return run(ctx, in)
	}
}

func (h *Hub) onPerson(do func(b *bot, ctx context.Context, id string) (string, error)) commandFunc {
	return func(ctx context.Context, in agentloop.Invocation) (string, error) {
		b, chat := h.find(in.Args)
		switch {
		case b == nil || strings.ContainsAny(in.Args, "/@ \t\n") || b.keyOf(chat).Validate() != nil:
			return "Name the person as /people does, such as " + h.bots[0].info.Name + ":12345", nil
		case allows(b.info.Access, chat.ID):
			return in.Args + " is allowed in the config, and only the config can change that.", nil
		}
		outcome, err := do(b, ctx, chat.ID)
		return in.Args + outcome, err
	}
}

func (b *bot) admit(ctx context.Context, id string) (string, error) {
	return " is admitted, and can write now.", b.changePeople(ctx, func(p *people) {
		who, again := take(&p.Admitted, id)
		if !again {
			who, _ = take(&p.Strangers, id)
			who.Time = time.Now()
		}
		p.Admitted = append(p.Admitted, who)
	})
}

func (b *bot) remove(ctx context.Context, id string) (string, error) {
	var found bool
	if err := b.changePeople(ctx, func(p *people) { _, found = take(&p.Admitted, id) }); err != nil {
		return "", err
	}
	outcome := " is a stranger again, and their work is stopped."
	if !found {
		outcome = " was not admitted."
	}
	if !found && !b.isPerson(id) {
		return outcome, nil
	}
	return outcome, b.stopWork(ctx, b.keyOf(channel.Chat{ID: id}).User) // also on a repeat, in case it failed before
}

// stopWork stops all of a user's sessions. A stop goes through the log, so it reaches the work on every node.
func (b *bot) stopWork(ctx context.Context, user string) error {
	for query, more := (session.Query{User: user, Limit: 1000}), true; more; more = query.Cursor != "" {
		heads, next, err := b.store.List(ctx, query)
		if err != nil {
			return err
		}
		for _, head := range heads {
			if err := b.loop.Send(ctx, agentloop.Input{Key: head.Key, Text: "/stop"}, func(agentloop.Receipt) {}); err != nil {
				return err
			}
		}
		query.Cursor = next
	}
	return nil
}

func (b *bot) isPerson(id string) bool { return b.info.IsPerson != nil && b.info.IsPerson(id) }

func (h *Hub) listPeople(ctx context.Context, _ agentloop.Invocation) (string, error) {
	var lines []string
	for _, b := range h.bots {
		known, err := session.ReadRecord[people](ctx, b.store, b.record("people"))
		if err != nil {
			return "", err
		}
		add := func(p person, standing string) {
			if p.Name != "" {
				standing += fmt.Sprintf(", %q", p.Name)
			}
			lines = append(lines, b.info.Name+":"+p.ID+" "+standing)
		}
		access := b.info.Access
		for _, id := range slices.Compact(slices.Sorted(slices.Values(append([]string{access.Owner}, access.Allow...)))) {
			if isOwner(access, id) {
				add(person{ID: id}, "owner")
			} else if allows(access, id) {
				add(person{ID: id}, "allowed in the config")
			}
		}
		for _, p := range known.Admitted {
			add(p, "admitted "+p.Time.Format(time.DateOnly))
		}
		for _, p := range known.Strangers {
			add(p, "refused "+p.Time.Format(time.DateTime))
		}
	}
	if len(lines) == 0 {
		return "Nobody is allowed, and nobody has written.", nil
	}
	return strings.Join(lines, "\n"), nil
}
