//go:build speech

// This test needs espeak-ng, and python3 with transformers, torch, soundfile and scipy.

package e2e_test

import (
	"fmt"
	"os/exec"
	"strings"
	"testing"

	. "github.com/pulsegate/pulsegate/internal/gatewaytest" //nolint:revive // the words that these tests are written in
)

func TestRealSpeech(t *testing.T) {
	speech, err := exec.CommandContext(t.Context(), "espeak-ng", "--stdout", "-s", "130", "Please send me the report on Monday morning.").Output()
	Must(t, err)
	whisper := exec.CommandContext(t.Context(), "python3", "testdata/whisper.py")
	whisper.Stderr = t.Output()
	output, err := whisper.StdoutPipe()
	Must(t, err)
	Must(t, whisper.Start())
	t.Cleanup(func() { _ = whisper.Wait() })
	var port int
	_, err = fmt.Fscan(output, &port)
	Must(t, err)

	g := start(t, M{"transcription": M{"base_url": fmt.Sprintf("http://127.0.0.1:%d/v1", port), "name": "whisper-tiny"}})
	heard := attach(g.Dial("a"), "", upload(g, "note.wav", string(speech))).Of("message").Last().Text
	t.Log(heard)
	contains(t, strings.ToLower(heard), "report", "monday")
}
