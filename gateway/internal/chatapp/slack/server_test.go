package slack_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/gorilla/websocket"

	"github.com/pulsegate/pulsegate/gateway/internal/chattest"
)

const (
	botToken = "xoxb-1-secret"
	appToken = "xapp-1-secret"
	faster   = 20 // than Slack's rates
)

// server is the Web API and Socket Mode, with the limits and errors that Slack publishes.
type server struct {
	*httptest.Server
	t *testing.T

	mu               sync.Mutex
	socket           *websocket.Conn
	sent             int
	unacked          []envelope // sent again on each new socket
	posts            []*post
	last             map[string]time.Time // of the latest post in each conversation, and of the latest edit
	statuses         []string
	uploaded, shared string   // the latest file; the same with its conversation
	faults           []string // the answers to the next posts: an error code, "429", or "" for none
}

type envelope struct {
	ID      string          `json:"envelope_id"`
	Type    string          `json:"type"`
	Payload json.RawMessage `json:"payload"`
}

type post struct {
	conversation, thread, fallback string
	blocks                         []element
	at                             time.Time
}

// element is a block or anything in one.
type element struct {
	Type, URL, Value string
	Text             any // a string, or a button's label
	Style            map[string]bool
	Elements         []element
}

type object = map[string]any

func newServer(t *testing.T) *server {
	t.Parallel()
	s := &server{t: t, last: map[string]time.Time{}}
	s.Server = httptest.NewServer(s)
	t.Cleanup(s.Close)
	return s
}

func (s *server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	token, wanted := r.FormValue("token")+strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer "), botToken
	method := strings.TrimPrefix(r.URL.Path, "/api/")
	if method == "apps.connections.open" {
		wanted = appToken
	}
	result, fault := object{}, "invalid_auth"
	switch {
	case method == "/link":
		s.serveSocket(w, r)
		return
	case !strings.HasPrefix(token, wanted):
	case method == "files/b.pdf":
		http.NotFound(w, r)
		return
	case method == "files/a.png":
		fmt.Fprint(w, chattest.PNG)
		return
	default:
		s.locked(func() { fault = s.answer(method, r, result) })
	}
	if fault == "429" {
		w.Header().Set("Retry-After", "1")
		w.WriteHeader(http.StatusTooManyRequests)
		return
	}
	result["ok"], result["error"] = fault == "", fault
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(result) // the client may be gone
}

func (s *server) answer(method string, r *http.Request, result object) (fault string) {
	switch method {
	case "auth.test":
		result["user_id"], result["user"] = "UBOT", "pulse"
	case "apps.connections.open":
		result["url"] = "ws://" + r.Host + "/link?ticket=1"
	case "conversations.open":
		result["channel"] = object{"id": "D" + strings.TrimPrefix(r.FormValue("users"), "U")}
	case "files.getUploadURLExternal":
		result["upload_url"], result["file_id"] = "http://"+r.Host+"/api/upload", "F1"
	case "upload":
		if file, header, err := r.FormFile("file"); err == nil {
			content, _ := io.ReadAll(file)
			s.uploaded = header.Filename + ": " + string(content)
		}
	case "files.completeUploadExternal":
		s.shared, result["files"] = r.FormValue("channel_id")+" "+s.uploaded, []object{{"id": "F1"}}
	case "assistant.threads.setStatus":
		s.statuses = append(s.statuses, r.FormValue("channel_id")+"/"+r.FormValue("thread_ts"))
	case "chat.postMessage":
		if len(s.faults) > 0 {
			if fault, s.faults = s.faults[0], s.faults[1:]; fault != "" {
				return fault
			}
		}
		p := &post{conversation: r.FormValue("channel"), thread: r.FormValue("thread_ts"), at: time.Now()}
		if person, ok := strings.CutPrefix(p.conversation, "U"); ok {
			p.conversation = "D" + person
		}
		if fault = s.fill(p, r, p.conversation, time.Second); fault == "" {
			result["channel"], result["ts"] = p.conversation, fmt.Sprint("2.", len(s.posts))
			s.posts = append(s.posts, p)
		}
	case "chat.update", "chat.delete":
		i, _ := strconv.Atoi(strings.TrimPrefix(r.FormValue("ts"), "2."))
		p := *s.posts[i]
		if p.conversation != r.FormValue("channel") {
			return "message_not_found"
		}
		if method == "chat.delete" {
			s.posts[i] = &post{}
		} else if fault = s.fill(&p, r, method, time.Minute/50); fault == "" {
			s.posts[i] = &p
		}
	default:
		return "unknown_method"
	}
	return fault
}

// fill sets a post's content from a call that counts against a limit.
func (s *server) fill(p *post, r *http.Request, limit string, gap time.Duration) (fault string) {
	p.fallback, p.blocks = r.FormValue("text"), nil
	switch {
	case json.Unmarshal([]byte(r.FormValue("blocks")), &p.blocks) != nil, len(p.blocks) > 50, slices.ContainsFunc(p.blocks, element.invalid):
		fault = "invalid_blocks"
	case len(p.fallback) > 4000:
		fault = "msg_too_long"
	case len([]rune(p.text())) > 12_000:
		fault = "msg_blocks_too_long"
	case time.Since(s.last[limit]) < gap/faster:
		return "429"
	default:
		s.last[limit] = time.Now()
		return ""
	}
	s.t.Errorf("%s: %s", fault, r.Form)
	return fault
}

func (e element) invalid() bool {
	switch e.Type {
	case "text", "button":
		return e.Text == "" || e.Text == nil
	case "link":
		return e.URL == ""
	case "rich_text", "rich_text_section", "rich_text_preformatted", "actions":
		return len(e.Elements) == 0 || slices.ContainsFunc(e.Elements, element.invalid)
	}
	return true
}

// find returns the elements of a type, at any depth.
func find(in []element, kind string) (found []element) {
	for _, e := range in {
		if e.Type == kind {
			found = append(found, e)
		}
		found = append(found, find(e.Elements, kind)...)
	}
	return found
}

func textOf(in []element) (text string) {
	for _, e := range find(in, "text") {
		text += e.Text.(string)
	}
	return text
}

func (p *post) text() string { return textOf(p.blocks) }

func (s *server) serveSocket(w http.ResponseWriter, r *http.Request) {
	upgrader := websocket.Upgrader{CheckOrigin: func(*http.Request) bool { return true }}
	socket, err := upgrader.Upgrade(w, r, nil)
	if err != nil {
		return
	}
	defer socket.Close()
	s.locked(func() {
		s.socket = socket
		s.write(object{"type": "hello"})
		for _, e := range s.unacked {
			s.write(e)
		}
	})
	for ack := (envelope{}); socket.ReadJSON(&ack) == nil; {
		s.locked(func() { s.unacked = slices.DeleteFunc(s.unacked, func(e envelope) bool { return e.ID == ack.ID }) })
	}
}

func (s *server) write(frame any) {
	if s.socket != nil {
		_ = s.socket.WriteJSON(frame) // an envelope that is lost stays unacknowledged
	}
}

func (s *server) locked(do func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	do()
}

func (s *server) push(kind string, payload object) {
	encoded, err := json.Marshal(payload)
	chattest.Must(s.t, err)
	s.locked(func() {
		s.sent++
		e := envelope{strconv.Itoa(s.sent), kind, encoded}
		s.unacked = append(s.unacked, e)
		s.write(e)
	})
}

// event sends an event of the owner's, with more fields as pairs of name and value.
func (s *server) event(kind, conversation, ts, text string, more ...any) {
	event := object{"type": kind, "channel": conversation, "user": "U1", "ts": ts, "text": text}
	for pair := range slices.Chunk(more, 2) {
		event[pair[0].(string)] = pair[1]
	}
	s.push("events_api", object{"type": "event_callback", "event": event})
}

func (s *server) waiting() (n int) {
	s.locked(func() { n = len(s.unacked) })
	return n
}

func (s *server) awaitAcks() {
	s.t.Helper()
	chattest.Await(s.t, s.waiting, func(n int) bool { return n == 0 })
}

// shows waits until a conversation has just these posts, and returns them.
func (s *server) shows(conversation string, want ...string) (posts []*post) {
	s.t.Helper()
	chattest.AwaitTexts(s.t, func() (texts []string) {
		s.locked(func() {
			posts = slices.DeleteFunc(slices.Clone(s.posts), func(p *post) bool { return p.conversation != conversation })
		})
		for _, p := range posts {
			texts = append(texts, p.text())
		}
		return texts
	}, want...)
	return posts
}
