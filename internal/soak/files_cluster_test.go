//go:build linux && cluster

package soak_test

import (
	"encoding/json"
	"net/http"
	"strings"
	"testing"

	gt "github.com/pulsegate/pulsegate/internal/gatewaytest"
)

func TestClusterPassesFilesBetweenNodes(t *testing.T) {
	c := newCluster(t, longLease)
	a, b := c.node(), c.node()
	content := strings.Repeat("tea\x00\xff", 1<<20)
	var upload struct{ ID string }
	status, body := a.HTTP("POST", "/api/files?name=tea.bin", content)
	gt.Check(t, status == http.StatusCreated && json.Unmarshal([]byte(body), &upload) == nil, "the upload got %d %s", status, body)

	script := gt.Calls(gt.Exec("cat uploads/*/tea.bin uploads/*/tea.bin > twice"), gt.Call("send_file", M{"path": "twice"}))
	var answer struct{ Files []struct{ ID string } }
	_, body = b.HTTP("POST", "/api/sessions/a/messages", M{"text": script, "files": []string{upload.ID}, "wait": true})
	gt.Check(t, json.Unmarshal([]byte(body), &answer) == nil && len(answer.Files) == 1, "the answer is %s", body)
	_, body = a.HTTP("GET", "/api/files/"+answer.Files[0].ID, nil)
	gt.Check(t, body == content+content, "the download has %d bytes, not the %d that were sent", len(body), 2*len(content))

	a.HTTP("DELETE", "/api/sessions/a", nil)
	for _, id := range []string{upload.ID, answer.Files[0].ID} {
		status, _ = b.HTTP("GET", "/api/files/"+id, nil)
		gt.Check(t, status == http.StatusNotFound, "a deleted session's file got %d", status)
	}
}
