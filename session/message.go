package session

import "github.com/goccy/go-json"

// Role tells who speaks in a history.
type Role string

// The roles of a history. The system prompt is not part of it.
const (
	RoleUser      Role = "user"
	RoleAssistant Role = "assistant"
	RoleTool      Role = "tool"
)

// Message is one entry of the history that a model sees. It never changes once it is in a [State].
type Message struct {
	Seq    int64   `json:"seq"` // of the event that it comes from
	Role   Role    `json:"role"`
	Text   string  `json:"text,omitempty"`
	Images []Image `json:"images,omitempty"`
	Files  []File  `json:"files,omitempty"` // that a user attached; Text tells of them

	Calls     []Call          `json:"calls,omitempty"`
	Reasoning string          `json:"reasoning,omitempty"`
	Extra     json.RawMessage `json:"extra,omitempty"`
	Model     string          `json:"model,omitempty"` // that wrote an assistant's message
	Usage     *Usage          `json:"usage,omitempty"` // of the request that it answered

	Report bool   `json:"report,omitempty"` // it tells of a report
	Call   string `json:"call,omitempty"`   // the call that a tool message answers
	Failed bool   `json:"failed,omitempty"` // that call did not end as ok
}
