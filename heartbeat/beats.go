package heartbeat

import (
	"context"
	"errors"
	"fmt"

	"github.com/pulsegate/pulsegate/agentloop"
	"github.com/pulsegate/pulsegate/session"
)

const beatPrompt = "Your heartbeat woke you; no one is waiting. Carry out the mission in the message. " +
	"Your answer is sent to the user, so if nothing needs their attention answer only " + Quiet + "."

func beatSession(agent string) session.Key { return session.Key{Name: "heartbeat:" + agent} }

// beats is the agent loop as a [Loop]. A store or a gateway that is
// unavailable is no fault of the agent, and so never leads to a pause.
type beats struct{ *Service }

func (b beats) Busy(ctx context.Context, state State) bool {
	agent := state.Agent
	if b.idle(agent, state.Ticks) {
		return false // the tick will do nothing either way, so the store is not asked
	}
	busy, err := b.busy(ctx, beatSession(agent))
	if err != nil && ctx.Err() == nil {
		b.cfg.Log.Warn("heartbeat skipped", "agent", agent, "error", err)
	}
	return busy || err != nil
}

// idle reports whether an agent's tick has nothing to check, and no cadence to keep.
func (b beats) idle(agent string, tick int64) bool {
	e, known := b.local()[agent]
	return known && e.settings.Check == "" && b.cfg.Strategies[agent] == nil && !Default{Every: e.settings.ActEveryNTicks}.Due(tick)
}

func (b beats) Act(ctx context.Context, beat Beat) error {
	agent := beat.Config.Agent
	notify, err := b.notify(b.local()[agent].settings.Notify)
	if err != nil {
		return err
	}
	if b.cfg.Store.Lease().Expired() {
		return ErrStopped
	}
	answer, err := b.loop.Ask(ctx, agentloop.Input{
		Key: beatSession(agent), Kind: session.KindHeartbeat, Agent: agent, Text: beat.Prompt, Source: session.SourceHeartbeat,
		Options: &session.Options{Notify: &notify, Reason: beat.Reason, Fresh: true, Timeout: beat.Config.ExecutionTimeout.Seconds(), Prompt: beatPrompt},
	}, nil)
	switch {
	case errors.Is(err, session.ErrInvalid):
		return err
	case err != nil && ctx.Err() == nil:
		b.cfg.Log.Warn("the outcome of a beat is unknown", "agent", agent, "error", err)
		fallthrough
	case err != nil, answer.Status == session.StatusStopped:
		return ErrStopped
	case answer.Status != session.StatusDone:
		return errors.New(answer.Error)
	}
	return nil
}

func (s *Service) reportPause(ctx context.Context, state State) {
	text := fmt.Sprintf("The heartbeat of agent %s has paused after %d errors in a row. The last: %s\nRestart it with /heartbeat resume %[1]s",
		state.Agent, state.ConsecutiveErrors, state.LastError)
	notify, err := s.notify(s.local()[state.Agent].settings.Notify)
	if err == nil {
		err = s.loop.Report(ctx, notify, session.SourceHeartbeat, "", text)
	}
	if err != nil {
		s.cfg.Log.Error("cannot report that a heartbeat has paused", "agent", state.Agent, "error", err)
	}
}
