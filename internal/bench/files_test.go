package bench_test

import (
	"io"
	"math/rand/v2"
	"net/http"
	"testing"

	"github.com/goccy/go-json"

	. "github.com/pulsegate/pulsegate/internal/gatewaytest" //nolint:revive // the words that these tests are written in
)

// BenchmarkLargeFile uploads 100 MB, has it put in the workspace, and downloads it.
func BenchmarkLargeFile(b *testing.B) {
	const size = 100 << 20
	g := start(b, nil)
	g.warm()
	do := func(method, path string, body io.Reader) io.ReadCloser {
		req, err := http.NewRequestWithContext(b.Context(), method, "http://"+g.Addr+path, body)
		Must(b, err)
		req.Header.Set("Authorization", "Bearer "+Token)
		res, err := g.httpClient().Do(req)
		Must(b, err)
		b.Cleanup(func() { res.Body.Close() })
		return res.Body
	}
	before := g.usage()
	for b.Loop() {
		var file struct{ ID string }
		Must(b, json.NewDecoder(do("POST", "/api/files?name=large", io.LimitReader(rand.NewChaCha8([32]byte{}), size))).Decode(&file))
		status, reply := g.HTTP("POST", "/api/sessions/a/messages", M{"files": []string{file.ID}, "wait": true})
		Check(b, status == http.StatusOK, "the message got %d %s", status, reply)
		n, err := io.Copy(io.Discard, do("GET", "/api/files/"+file.ID, nil))
		Check(b, n == size && err == nil, "downloaded %d bytes, %v", n, err)
	}
	b.ReportMetric((g.usage().peak-before.rss)/1e6, "added-peak-MB")
}
