package quota_test

import (
	"testing"

	"github.com/pulsegate/pulsegate/agentloop"
	"github.com/pulsegate/pulsegate/tools"
)

// BenchmarkTurn is what the quota does at the start of a turn with a short message and 16 tools.
func BenchmarkTurn(b *testing.B) {
	for name, limit := range map[string]int64{"none": 0, "quota": 10 << 30} {
		b.Run(name, func(b *testing.B) {
			k, all := newKeeper(nil, limit), make([]tools.Tool, 16, 17)
			for b.Loop() {
				if err := k.Admit(b.Context(), &agentloop.Input{Key: chat, Text: "hello"}); err != nil {
					b.Fatal(err)
				}
				clear(all)
				k.Tools(chat.User, all)
			}
		})
	}
}
