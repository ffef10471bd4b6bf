package telegram_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"
	"unicode/utf16"

	"github.com/pulsegate/pulsegate/gateway/internal/chattest"
)

const (
	secret = "AAH-the_secret"
	token  = "99:" + secret
)

// server is the Bot API, with the limits and errors that Telegram publishes.
type server struct {
	*httptest.Server
	t      *testing.T
	faster int // than Telegram's rates

	mu      sync.Mutex
	updates []update // not yet confirmed
	nextID  int
	posts   []*post
	last    map[string]time.Time // of a chat's latest post or edit
	calls   []call
	// intercept, if set, may answer a call in the server's place. It runs under mu.
	intercept func(method string, r *http.Request) *reply
}

type update struct {
	id   int
	body string
}

type call struct {
	method, chat, peer string
	at                 time.Time
	code               int
}

type post struct {
	chat, thread, text string
	entities           []entity
	buttons            []button
}

type entity struct {
	Type, Language, URL string
	Offset, Length      int
}

type button struct {
	Text string
	Data string `json:"callback_data"`
}

type reply struct {
	OK          bool           `json:"ok"`
	Result      any            `json:"result,omitempty"`
	Code        int            `json:"error_code,omitempty"`
	Description string         `json:"description,omitempty"`
	Parameters  map[string]int `json:"parameters,omitempty"`
}

// Replies that are none: the server hangs, or drops the connection.
var silence, hangUp = &reply{}, &reply{}

func ok(result any) *reply               { return &reply{OK: true, Result: result} }
func fail(code int, cause string) *reply { return &reply{Code: code, Description: cause} }

func tooMany() *reply {
	return &reply{Code: 429, Description: "Too Many Requests: retry after 1", Parameters: map[string]int{"retry_after": 1}}
}

func newServer(t *testing.T) *server {
	t.Parallel()
	s := &server{t: t, faster: 20, nextID: 500, last: map[string]time.Time{}}
	s.Server = httptest.NewServer(s)
	t.Cleanup(s.Close)
	return s
}

func (s *server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.URL.Path == "/file/bot"+token+"/photos/large" {
		fmt.Fprint(w, chattest.PNG)
		return
	}
	if r.URL.Path == "/file/bot"+token+"/photos/endless" {
		<-r.Context().Done()
		return
	}
	_ = r.ParseMultipartForm(1 << 20) // a call may have no form
	answer := fail(401, "Unauthorized")
	if method, known := strings.CutPrefix(r.URL.Path, "/bot"+token+"/"); known {
		answer = s.answer(method, r)
	}
	switch answer {
	case silence:
		<-r.Context().Done()
	case hangUp:
		panic(http.ErrAbortHandler)
	default:
		w.WriteHeader(max(answer.Code, 200))
		_ = json.NewEncoder(w).Encode(answer) // the client may be gone
	}
}

func (s *server) answer(method string, r *http.Request) (answer *reply) {
	s.mu.Lock()
	defer s.mu.Unlock()
	defer func() {
		s.calls = append(s.calls, call{method, r.FormValue("chat_id"), r.RemoteAddr, time.Now(), answer.Code})
	}()
	if s.intercept != nil {
		if answer = s.intercept(method, r); answer != nil {
			return answer
		}
	}
	switch method {
	case "getMe":
		return ok(map[string]any{"id": 99, "is_bot": true, "username": "pulse_bot"})
	case "getUpdates":
		return s.poll(r)
	case "getFile":
		return ok(map[string]any{"file_path": "photos/" + r.FormValue("file_id")})
	case "sendChatAction", "answerCallbackQuery":
		return ok(true)
	case "deleteMessage":
		s.posts[formInt(r, "message_id")-1] = &post{}
		return ok(true)
	case "sendMessage", "editMessageText":
		return s.write(r)
	}
	return fail(404, "Not Found")
}

func formInt(r *http.Request, name string) int {
	n, _ := strconv.Atoi(r.FormValue(name))
	return n
}

func (s *server) poll(r *http.Request) *reply {
	s.updates = slices.DeleteFunc(s.updates, func(u update) bool { return u.id < formInt(r, "offset") })
	for end := time.Now().Add(time.Duration(formInt(r, "timeout")) * time.Second); len(s.updates) == 0 && time.Now().Before(end) && r.Context().Err() == nil; {
		s.mu.Unlock()
		time.Sleep(5 * time.Millisecond)
		s.mu.Lock()
	}
	batch := []json.RawMessage{}
	for _, u := range s.updates[:min(100, len(s.updates))] {
		batch = append(batch, fmt.Appendf(nil, `{"update_id":%d,%s}`, u.id, u.body))
	}
	return ok(batch)
}

func (s *server) write(r *http.Request) *reply {
	p := &post{chat: r.FormValue("chat_id"), thread: r.FormValue("message_thread_id"), text: r.FormValue("text")}
	var markup struct {
		Rows [][]button `json:"inline_keyboard"`
	}
	for name, into := range map[string]any{"entities": &p.entities, "reply_markup": &markup} {
		if value := r.FormValue(name); value != "" && json.Unmarshal([]byte(value), into) != nil {
			return fail(400, "Bad Request: can't parse "+name)
		}
	}
	p.buttons = slices.Concat(markup.Rows...)
	if cause := p.fault(); cause != "" || r.FormValue("parse_mode") != "" {
		s.t.Errorf("invalid post %+v: %s", p, cause)
		return fail(400, "Bad Request: "+cause)
	}
	gap := time.Second
	if strings.HasPrefix(p.chat, "-") {
		gap = time.Minute / 20
	}
	if time.Since(s.last[p.chat]) < gap/time.Duration(s.faster) {
		return tooMany()
	}
	s.last[p.chat] = time.Now()

	id := formInt(r, "message_id")
	if id == 0 {
		s.posts = append(s.posts, p)
		return ok(map[string]any{"message_id": len(s.posts)})
	}
	switch old := s.posts[id-1]; {
	case old.chat != p.chat:
		return fail(400, "Bad Request: message to edit not found")
	case old.text == p.text && slices.Equal(old.entities, p.entities) && slices.Equal(old.buttons, p.buttons):
		return fail(400, "Bad Request: message is not modified")
	default:
		p.thread, s.posts[id-1] = old.thread, p
		return ok(map[string]any{"message_id": id})
	}
}

func (p *post) fault() string {
	units := len(utf16.Encode([]rune(p.text)))
	switch {
	case strings.TrimSpace(p.text) == "":
		return "message text is empty"
	case units > 4096:
		return "message is too long"
	case len(p.entities) > 100:
		return "ENTITIES_TOO_LONG"
	case slices.ContainsFunc(p.entities, func(e entity) bool { return e.Length < 1 || e.Offset+e.Length > units }):
		return "ENTITY_BOUNDS_INVALID"
	case slices.ContainsFunc(p.buttons, func(b button) bool { return b.Data == "" || len(b.Data) > 64 }):
		return "BUTTON_DATA_INVALID"
	}
	return ""
}

// styled returns the texts that have a kind of entity.
func (p *post) styled(kind string) (texts []string) {
	for _, e := range p.entities {
		if e.Type == kind {
			texts = append(texts, string(utf16.Decode(utf16.Encode([]rune(p.text))[e.Offset:e.Offset+e.Length])))
		}
	}
	return texts
}

func (s *server) locked(do func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	do()
}

func (s *server) push(body string) {
	s.locked(func() {
		s.nextID++
		s.updates = append(s.updates, update{s.nextID, body})
	})
}

// message sends an update, with more fields of a message in JSON, and returns it.
func (s *server) message(chat, sender int, text string, more ...string) (body string) {
	quoted, _ := json.Marshal(text)
	s.locked(func() {
		body = fmt.Sprintf(`"message":{"message_id":%d,"date":1,"chat":{"id":%d},"from":{"id":%d,"first_name":"User"},%s}`,
			s.nextID, chat, sender, strings.Join(append(more, `"text":`+string(quoted)), ","))
	})
	s.push(body)
	return body
}

func (s *server) unconfirmed() (n int) {
	s.locked(func() { n = len(s.updates) })
	return n
}

func (s *server) awaitConfirmed() {
	s.t.Helper()
	chattest.Await(s.t, s.unconfirmed, func(n int) bool { return n == 0 })
}

func (s *server) callsOf(method string) (calls []call) {
	s.locked(func() {
		calls = slices.DeleteFunc(slices.Clone(s.calls), func(c call) bool { return c.method != method })
	})
	return calls
}

// shows waits until a chat has just these posts, and returns them.
func (s *server) shows(chat int, want ...string) (posts []*post) {
	s.t.Helper()
	chattest.AwaitTexts(s.t, func() (texts []string) {
		s.locked(func() {
			posts = slices.DeleteFunc(slices.Clone(s.posts), func(p *post) bool { return p.chat != strconv.Itoa(chat) })
		})
		for _, p := range posts {
			texts = append(texts, p.text)
		}
		return texts
	}, want...)
	return posts
}
