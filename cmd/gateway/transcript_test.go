package main

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/pulsegate/pulsegate/gateway/client"
)

func TestTranscript(t *testing.T) {
	var shown strings.Builder
	view := transcript{screen: stream{&shown}}
	for _, step := range [][2]string{
		{`{"type":"approval","seq":1,"call":"c","name":"run","args":{},"host":"a.example","node":1}`, "? run needs approval to reach a.example: {}\n"},
		{`{"type":"approval","seq":2,"call":"c","name":"run","args":{},"host":"b.example","node":1}`, "? run needs approval to reach b.example: {}\n"},
		{`{"type":"tool_result","seq":3,"call":"c","name":"run","status":"ok","output":"started"}`, "← run ok: started\n"},
		{`{"type":"turn_end","seq":4,"status":"stopped","error":"run may still run"}`, "(stopped) run may still run\n"},
		{`{"type":"decision","seq":5,"call":"c","host":"b.example","status":"denied","expired":true}`, "(call to run that reaches b.example: expired, since nobody answered in time)\n"},
		{`{"type":"decision","seq":6,"call":"c","host":"a.example","status":"cancelled"}`, "(call to run that reaches a.example: cancelled)\n"},
		{`{"type":"turn_end","seq":7,"status":"error","error":"no model","detail":"status 404"}`, "The turn failed: no model\nstatus 404\n"},
		{`{"type":"notice","seq":8,"text":"An image was dropped."}`, "An image was dropped.\n"},
		{`{"type":"task_end","seq":9,"task":"t1","status":"abandoned"}`, "(task t1 did not end, and may still run)\n"},
		{`{"type":"fork","seq":10,"name":"main"}`, "(forked from session main)\n"},
	} {
		var f client.Frame
		if err := json.Unmarshal([]byte(step[0]), &f); err != nil {
			t.Fatal(err)
		}
		shown.Reset()
		if view.show(&f); shown.String() != step[1] {
			t.Errorf("%s shows as %q, want %q", step[0], &shown, step[1])
		}
	}
}
