package shell_test

import (
	"compress/gzip"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/pulsegate/pulsegate/internal/nettest"
	"github.com/pulsegate/pulsegate/tools/egress"
	"github.com/pulsegate/pulsegate/tools/shell"
)

func TestSandboxPutsInSecretsOnlyTowardTheirHosts(t *testing.T) {
	const value = "real+value/0123456789"
	var n *internet
	var got []string
	n = newInternet(t, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		_, password, _ := r.BasicAuth()
		sent := fmt.Sprint(r.Header, r.URL.Query(), password, r.URL.Path, string(body))
		n.note(&got, fmt.Sprint(strings.Count(sent, value)))
		w.Header().Set("Echo", sent)
		w.Header().Set("Content-Encoding", "gzip")
		packed := gzip.NewWriter(w)
		defer packed.Close()
		fmt.Fprint(packed, sent)
	})
	u := n.user(t, shell.Options{AllowHosts: []string{"*.example"}, Secrets: func(string) map[string]egress.Secret {
		return map[string]egress.Secret{"KEY": {Value: value, Hosts: []string{"a.example"}}, "SAME": {Value: value, Hosts: []string{"a.example"}}}
	}}, nil)
	for _, c := range []struct{ options, times string }{
		{`-H "Authorization: Bearer $KEY" https://a.example`, "1"},
		{`-H "X-Api-Key: $KEY" --noproxy '*' https://a.example`, "1"},
		{`-H "Authorization: Bearer $KEY" -H "X-Api-Key: $SAME" https://a.example`, "2"},
		{`-u "me:$KEY" https://a.example`, "1"},
		{`"https://a.example/?a=1&api_key=$KEY"`, "1"},
		{`-d "$KEY" -A "$KEY" "https://a.example/$KEY?text=$KEY"`, "0"},
		{`-H "Authorization: Bearer $KEY" https://b.example`, "0"},
		{`-H "Authorization: Bearer $KEY" http://a.example`, "0"},
	} {
		u.succeeds("(env; curl -fsSi --compressed "+c.options+") > seen", "")
		n.expect(t, &got, c.times)
		if seen := u.read("seen"); strings.Contains(seen, "0123456789") || strings.Contains(seen, "bWU6cmVhbC") || strings.Count(seen, "stand_in") < 3 {
			t.Errorf("%s: the command saw %s", c.options, seen)
		}
	}
}

func TestSandboxGivesNoSecretToACommandsOwnServer(t *testing.T) {
	needNetwork(t)
	u := newUser(t, shell.New(shell.Config{AllowNetworks: []string{"127.0.0.0/8"}}, shell.Options{Dir: t.TempDir(), Secrets: func(string) map[string]egress.Secret {
		return map[string]egress.Secret{"KEY": {Value: secret, Hosts: []string{"localhost:3000"}}}
	}}))
	const request = `curl -sS --noproxy '' -H "Authorization: $KEY" 127.0.0.1:3000`
	stop := u.background(server(t, "127.0.0.1", 3000, "own"))
	u.succeeds(request, "cannot stand")
	stop()
	nettest.Serve(t, "127.0.0.1:3000", func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, r.Header.Get("Authorization") == secret) })
	u.succeeds(request, "true")
}

func TestOutputIsMaskedBeforeItIsCutOrSaved(t *testing.T) {
	u := newUser(t, shell.New(shell.Config{Mode: shell.ModeAllow}, shell.Options{Masked: []string{secret}}))
	got, _ := u.exec("yes " + secret + " | head -n 50000")
	saved, _ := u.exec("cat .pulsegate/output/* | sort -u")
	if strings.Contains(got, "priv") || strings.Contains(got, "words") || saved != "[secret]\n" {
		t.Errorf("got %.100q, and saved %.100q", got, saved)
	}
}

func TestRunningOutputTellsNothingOfAGuess(t *testing.T) {
	for _, guess := range []string{secret[:4], "prix"} {
		u := newUser(t, shell.New(shell.Config{Mode: shell.ModeAllow}, shell.Options{Masked: []string{secret}}))
		u.background("printf 'ready " + guess + "'; sleep 600")
		if got := u.tasks[0].Recent(); !strings.HasSuffix(got, guess) {
			t.Errorf("%q shows as %q", guess, got)
		}
	}
}
