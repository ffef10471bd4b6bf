package session_test

import (
	"testing"

	"github.com/pulsegate/pulsegate/session"
	"github.com/pulsegate/pulsegate/session/sqlite"
)

func TestAnOldCheckpointKeepsWhatWasTrimmed(t *testing.T) {
	store, err := sqlite.Open(t.Context(), t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	defer store.Close()
	key := session.Key{Name: "beats"}
	c := (&session.Log{State: session.State{Head: session.Head{Key: key}}}).Change()
	c.Add(session.Event{Type: session.TypeModel, Name: "small"})
	for range 3 {
		c.Add(session.Event{Type: session.TypeTurnEnd, Usage: &session.Usage{Input: 10}})
	}
	batch, err := c.Batch(store.Lease().Node)
	if err != nil {
		t.Fatal(err)
	}
	batch.TrimTo, batch.Checkpoint = 2, []byte(`{"Format":1,"State":{"Seq":3,"Cuts":0,"Model":"small","Usage":{"input_tokens":20}}}`)
	if err := store.Append(t.Context(), batch); err != nil {
		t.Fatal(err)
	}
	log, err := session.Load(t.Context(), store, key)
	if err != nil || log.Model != "small" || log.Usage.Input != 30 {
		t.Fatalf("loaded %+v, %v; want the model small and 30 tokens", log, err)
	}
}
