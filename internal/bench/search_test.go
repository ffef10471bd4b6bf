package bench_test

import (
	"net/http"
	"os"
	"path/filepath"
	"testing"

	. "github.com/pulsegate/pulsegate/internal/gatewaytest" //nolint:revive // the words that these tests are written in
)

// BenchmarkIndexing compares the CPU that indexes the turns of BenchmarkChat with all the rest of theirs.
// It learns the former by having the index made again, less what a start and a search take without that.
func BenchmarkIndexing(b *testing.B) {
	measure(b, func() figures {
		g := start(b, nil)
		indexed := func() float64 {
			status, reply := g.HTTP("GET", "/api/search?q=nowhere", nil)
			Check(b, status == http.StatusOK, "the search failed: %s", reply)
			return ms(g.usage().cpu)
		}
		before := indexed()
		turns := g.talk(g.socketUser, 64, 100, words(50, 0, ""))["turns"]
		all := indexed() - before

		g.launch()
		idle := indexed()
		g.kill()
		files, _ := filepath.Glob(filepath.Join(g.Config["data_dir"].(string), "search.db*"))
		Check(b, len(files) > 0, "there is no index to remove")
		for _, file := range files {
			Must(b, os.Remove(file))
		}
		g.launch()
		index := indexed() - idle
		return figures{"index-ms/turn": index / turns, "other-ms/turn": (all - index) / turns, "added-%": 100 * index / (all - index)}
	})
}
