package web_test

import (
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	"go.uber.org/goleak"

	"github.com/pulsegate/pulsegate/gateway/internal/web"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func get(path, etag string) *httptest.ResponseRecorder {
	w, r := httptest.NewRecorder(), httptest.NewRequest(http.MethodGet, path, nil)
	r.Header.Set("If-None-Match", etag)
	web.Files().ServeHTTP(w, r)
	return w
}

func TestPageHasAStrictPolicy(t *testing.T) {
	page := get("/", "")
	if !strings.Contains(page.Body.String(), "<title>Pulsegate</title>") {
		t.Errorf("the page is %q", page.Body)
	}
	policy := page.Header().Get("Content-Security-Policy")
	if !strings.HasPrefix(policy, "default-src 'none'") || strings.Contains(policy, "unsafe") || strings.Contains(policy, "http") {
		t.Errorf("the policy is %q", policy)
	}
}

func TestEveryFileIsServedAndCached(t *testing.T) {
	err := fs.WalkDir(os.DirFS("."), "static", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		first := get("/"+name, "")
		if kind := first.Header().Get("Content-Type"); first.Code != http.StatusOK || kind == "" {
			t.Errorf("%s: status %d, type %q", name, first.Code, kind)
		}
		if again := get("/"+name, first.Header().Get("ETag")); again.Code != http.StatusNotModified {
			t.Errorf("%s again: status %d", name, again.Code)
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
}

func TestNothingElseIsServed(t *testing.T) {
	for _, path := range []string{"/static", "/static/", "/static/missing.js", "/static/../web.go", "/package.json"} {
		if got := get(path, ""); got.Code != http.StatusNotFound {
			t.Errorf("%s: status %d", path, got.Code)
		}
	}
}
