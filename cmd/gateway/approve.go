package main

import (
	"strings"

	"github.com/pulsegate/pulsegate/gateway/client"
	"github.com/pulsegate/pulsegate/session"
)

// verdicts are the lines that answer an approval in a chat.
var verdicts = map[string]client.Verdict{
	"y": client.Once, "yes": client.Once, "once": client.Once, "/approve": client.Once, "/approve once": client.Once,
	"a": client.Always, "always": client.Always, "/approve always": client.Always,
	"n": client.Deny, "no": client.Deny, "deny": client.Deny, "/deny": client.Deny,
}

// undecided returns the oldest approval after a seq that this chat has not answered, or nil.
func (c *chat) undecided(after int64) *session.Event {
	for _, e := range c.waits {
		if e.Type == session.TypeApproval && e.Seq > after && !c.decided[e.Seq] {
			return e
		}
	}
	return nil
}

// approvalFor returns the approval that a word of verdicts answers, or nil.
// A script's "y" was not written for an approval from before the script began.
func (c *chat) approvalFor(word string) *session.Event {
	if c.editor == nil && !strings.HasPrefix(word, "/") {
		return c.undecided(c.opened)
	}
	return c.undecided(0)
}

// prompt asks about one approval at a time, so that it is clear which one an answer is for.
func (c *chat) prompt() {
	e := c.undecided(0)
	if e == nil || e.Seq == c.prompted {
		return
	}
	switch c.prompted = e.Seq; {
	case e != c.approvalFor("y"):
		c.line(yellow, "  It was asked before this chat began. Answer /approve or /deny.")
	case e.Host != "":
		c.line(yellow, "  Let %s reach %s? Answer y (once), a (always) or n.", e.Name, e.Host)
	default:
		c.line(yellow, "  Allow the call to %s? Answer y or n.", e.Name)
	}
}

func (c *chat) decide(approval *session.Event, verdict client.Verdict) {
	if verdict == client.Always && approval.Host == "" {
		c.line(yellow, "  Only a host can be allowed always. Answer y or n.")
		return
	}
	if err := c.session.Decide(approval, verdict); err != nil {
		c.refused(err)
		return
	}
	c.decided[approval.Seq] = true
	c.prompt()
}

// denyOwn denies the approvals that hold up a script's messages, when its next line does not answer them.
func (c *chat) denyOwn() {
	for _, q := range c.questions {
		for _, e := range c.waits {
			if q.Taken && e.Type == session.TypeApproval && e.Seq > q.Seq && !c.decided[e.Seq] {
				c.decide(e, client.Deny)
			}
		}
	}
}
