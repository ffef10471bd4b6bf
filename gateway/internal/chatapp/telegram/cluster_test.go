//go:build linux && cluster

package telegram_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/pulsegate/pulsegate/internal/gatewaytest"
	"github.com/pulsegate/pulsegate/internal/natstest"
	"github.com/pulsegate/pulsegate/internal/pgtest"
)

func TestInACluster(t *testing.T) {
	type M = gatewaytest.M
	const guest = 777
	s := newServer(t)
	config := M{
		"channels":   M{"telegram": M{"token": token, "owner": owner, "api_url": s.URL}},
		"cluster":    M{"postgres": pgtest.Start(t).Database(t), "nats": natstest.Start(t).URL(), "lease": "5s"},
		"agents":     M{"default": M{"workspace": t.TempDir()}},
		"workspaces": t.TempDir(),
	}
	holder := gatewaytest.Start(t, config)
	s.message(owner, owner, fmt.Sprint("/admit telegram:", guest))
	s.shows(owner, "is admitted")
	other := gatewaytest.Start(t, config)
	post := func(key, text string) {
		status, reply := other.HTTP(http.MethodPost, "/api/sessions/"+key+"/messages", M{"text": text, "wait": true})
		gatewaytest.Check(t, status == http.StatusOK && !strings.Contains(reply, "failed"), "%s: %d %s", text, status, reply)
	}

	s.message(guest, guest, "@hang[]")
	s.shows(guest, "partial")
	post("main", fmt.Sprint("/remove telegram:", guest))
	s.shows(guest, "(cut short)")

	ownersChat := fmt.Sprint("telegram:", owner)
	post(ownersChat, "@say[from the other node]")
	s.shows(owner, "is admitted", "from the other node")
	s.message(owner, owner, "/tasks") // its reply comes once the position is stored
	s.shows(owner, "is admitted", "from the other node", "No tasks")
	s.awaitConfirmed()

	holder.Kill()
	post(ownersChat, "@say[while nobody holds the bot]")
	s.shows(owner, "is admitted", "from the other node", "No tasks", "while nobody holds the bot")
}
