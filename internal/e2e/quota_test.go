package e2e_test

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	. "github.com/pulsegate/pulsegate/internal/gatewaytest" //nolint:revive // the words that these tests are written in
)

func withQuota(t *testing.T, megabytes int) *Gateway {
	t.Helper()
	return start(t, M{"users": M{"ann": M{"token": ann, "disk_mb": megabytes, "shell": true, "messages_per_minute": -1}, "bob": M{"token": bob}}})
}

func kilobytes(letter string, n int) string { return strings.Repeat(letter, n<<10) }

func TestQuotaBoundsUploads(t *testing.T) {
	g := withQuota(t, 2)
	post := func(want int, content string) string { return expect(g, ann, want, "POST /api/files?name=a", content) }
	first := decode[file](t, post(http.StatusCreated, kilobytes("a", 900)))
	attach(g.DialAs(ann, "a"), "keep this", first)
	restart(g)
	contains(t, post(http.StatusRequestEntityTooLarge, kilobytes("b", 300)), "too_large", "disk_mb", "of 2 MB", "Delete sessions")
	unsized := request(g, "POST /api/files?name=a", kilobytes("b", 300), "Authorization", "Bearer "+ann)
	unsized.ContentLength = -1
	contains(t, do(t, unsized).body, "too_large", "disk_mb")
	c := g.DialAs(ann, "b")
	contains(t, c.Use("send_file", M{"path": first.path()}).Output, "disk_mb")
	contains(t, c.Command("/status"), "Disk: 1.8 MB of 2 MB", "files 0.9 MB", "workspace 0.9 MB")

	expect(g, bob, http.StatusCreated, "POST /api/files?name=a", kilobytes("b", 3000))
	contains(t, g.DialAs(bob, "a").Command("/status"), "of 10240 MB")
	owner := g.Dial("a")
	owner.Turn("hello")
	Check(t, !strings.Contains(owner.Command("/status"), "Disk") && !slices.Contains(offered(g), "delete_file"), "the owner has a quota")

	a := g.DialAs(ann, "a")
	contains(t, a.Use("delete_file", M{"path": "uploads"}).Output, "Deleted")
	contains(t, a.Use("read_file", M{"path": first.path()}).Output, "Error") // it is not copied back

	expect(g, ann, http.StatusNoContent, "DELETE /api/sessions/a", nil)
	post(http.StatusCreated, kilobytes("b", 1500))
}

func TestQuotaIsSharedByUploadsAtOnce(t *testing.T) {
	g := withQuota(t, 1)
	var stored atomic.Int64
	var uploads sync.WaitGroup
	for i := range 8 {
		uploads.Go(func() {
			req := request(g, "POST /api/files?name=a", kilobytes(fmt.Sprint(i), 400), "Authorization", "Bearer "+ann)
			if res, err := http.DefaultClient.Do(req); err == nil { // a refusal may cut the request short
				res.Body.Close()
				if res.StatusCode == http.StatusCreated {
					stored.Add(1)
				}
			}
		})
	}
	uploads.Wait()
	Check(t, stored.Load() <= 2, "%d uploads of 400 kB fit in 1 MB", stored.Load())
	contains(t, g.DialAs(ann, "a").Command("/status"), fmt.Sprintf("files %.1f MB", float64(stored.Load())*400/1024))
}

func TestQuotaBoundsMessagesAndForks(t *testing.T) {
	g := withQuota(t, 1)
	const send = "POST /api/sessions/a/messages"
	c := g.DialAs(ann, "a")
	first := M{"id": "first", "text": kilobytes("a", 100), "wait": true}
	expect(g, ann, http.StatusOK, send, first)
	seq := c.Until("turn_end").Last().Seq
	expect(g, ann, http.StatusCreated, "POST /api/files?name=a", kilobytes("a", 880))

	image := base64.StdEncoding.EncodeToString([]byte("GIF89a" + kilobytes("a", 100)))
	for _, body := range []M{{"text": kilobytes("b", 100)}, {"text": "look", "images": []M{{"data": image}}}} {
		contains(t, expect(g, ann, http.StatusRequestEntityTooLarge, send, body), "disk_mb")
	}
	contains(t, expect(g, ann, http.StatusRequestEntityTooLarge, "POST /api/sessions/a/fork", M{"key": "copy", "at": seq}), "disk_mb")
	Check(t, !strings.Contains(get(g, ann, "/api/sessions"), "copy"), "a refused fork has left a session")
	contains(t, expect(g, ann, http.StatusOK, send, first), `"seq":1,`) // a repeat is still acknowledged
	c.Turn("a short message")
}

func TestQuotaBoundsEditsThatMultiply(t *testing.T) {
	g := withQuota(t, 2)
	var calls []string
	for i := range 10 {
		path := fmt.Sprint("big/", i)
		calls = append(calls,
			Call("write_file", M{"path": path, "content": kilobytes("a", 1)}),
			Call("edit_file", M{"path": path, "old": "a", "new": kilobytes("b", 3), "all": true}))
	}
	c := g.DialAs(ann, "a")
	results := c.Turn(Calls(calls...)).Of("tool_result")
	Check(t, len(results) == 20 && results[1].Status == "ok", "the first edit failed: %s", results)
	for _, result := range results[2:] {
		contains(t, result.Output, "disk_mb", "delete_file")
	}
	contains(t, c.Command("/status"), "workspace 3.0 MB")
	for _, path := range []string{"", "..", "/", "big/../.."} {
		contains(t, c.Use("delete_file", M{"path": path}).Output, "not a file or folder inside the workspace")
	}
	contains(t, c.Use("delete_file", M{"path": "big"}).Output, "Deleted big")
	contains(t, c.Use("write_file", M{"path": "a", "content": "a"}).Output, "Wrote")
}

func TestQuotaCountsWhatCommandsWrote(t *testing.T) {
	g := withQuota(t, 1)
	c := g.DialAs(ann, "a")
	result := c.Use("exec", M{"command": "mkdir -p d/e && head -c 30000000 /dev/urandom >d/e/f && chmod 0 d/e && chmod 500 d"})
	if strings.Contains(result.Output, "sandbox") {
		t.Skip("no sandbox here: ", result.Output)
	}
	Eventually(t, "commands are refused", func() bool { return strings.Contains(c.Use("exec", M{"command": "true"}).Output, "disk_mb") })
	restart(g)
	c = g.DialAs(ann, "a")
	contains(t, c.Use("write_file", M{"path": "a", "content": "a"}).Output, "disk_mb")
	hang(c).Command("/stop")
	c = g.DialAs(ann, "b")
	contains(t, c.Use("delete_file", M{"path": "d"}).Output, "Deleted d")
	contains(t, c.Use("exec", M{"command": "echo again"}).Output, "again")
}

func TestAQuotaAddsNoToolThatAnAgentsListLeavesOut(t *testing.T) {
	g := start(t, M{"users": M{"ann": M{"token": ann}}, "agents": M{"default": M{"tools": []string{"write_file"}}}})
	g.DialAs(ann, "a").Turn("hello")
	Check(t, slices.Equal(offered(g), []string{"write_file"}), "the tools are %q", offered(g))
}
