package heartbeat

import (
	"context"
	"errors"

	"github.com/pulsegate/pulsegate/agentloop"
	"github.com/pulsegate/pulsegate/session"
)

const beatPrompt = "Your heartbeat woke you; no one is waiting. Carry out the mission in the message. " +
	"Your answer is sent to the user, so if nothing needs their attention answer only " + Quiet + "."

func beatSession(agent string) session.Key { return session.Key{Name: "heartbeat:" + agent} }

// Prepare is for [agentloop.Config.Prepare]. It gives a heartbeat's session its
// kind and its agent, also when a person writes there before the first beat.
func (s *Service) Prepare(in *agentloop.Input) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if agent, ok := s.agents[in.Key]; ok {
		in.Kind, in.Agent = session.KindHeartbeat, agent
	}
}

// beats is the agent loop as a [Loop]. A store or a gateway that is
// unavailable is no fault of the agent, and so never leads to a pause.
type beats struct{ *Service }

func (b beats) Busy(ctx context.Context, state State) bool {
	if cfg, ok := b.config(state.Agent); ok && b.idle(cfg, state) {
		return false // the tick will do nothing either way, so the store is not asked
	}
	busy, err := b.busy(ctx, beatSession(state.Agent))
	if err != nil && ctx.Err() == nil {
		b.host.Log.Warn("heartbeat skipped", "agent", state.Agent, "error", err)
	}
	return busy || err != nil
}

func (b beats) Act(ctx context.Context, beat Beat) error {
	agent := beat.Config.Agent
	notify, err := b.notifyKey(beat.Config.Notify)
	if err != nil {
		return err
	}
	if b.host.Store.Lease().Expired() {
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
		b.host.Log.Warn("the outcome of a beat is unknown", "agent", agent, "error", err)
		return ErrStopped
	case err != nil, answer.Status == session.StatusStopped, answer.Status == session.StatusCancelled:
		return ErrStopped
	case answer.Status != session.StatusDone:
		return errors.New(answer.Error)
	}
	return nil
}
