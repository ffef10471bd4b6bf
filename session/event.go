package session

import (
	"time"

	"github.com/goccy/go-json"
)

// Type tells what an event or a live frame is.
type Type string

// The events of the log, each with the fields that it uses.
const (
	TypeMessage   Type = "message"   // ID, Text, Images, Source, Options, Task: whose result it is
	TypeWithdrawn Type = "withdrawn" // ID, Messages
	TypeReport    Type = "report"    // ID, Text, Files, Source

	TypeTurnStart  Type = "turn_start"  // Messages, Node
	TypeInjected   Type = "injected"    // Messages
	TypeAssistant  Type = "assistant"   // Text, Calls, Partial, Reasoning, Extra, Model, Usage
	TypeToolResult Type = "tool_result" // Call, Name, Output, Images, Files, Status, Millis
	TypeCompacted  Type = "compacted"   // Cleared, ImagesOnly, Dropped, Text: the summary of what was dropped
	TypeNotice     Type = "notice"      // Text, Note; also a live frame, with ID and Text
	TypeTurnWait   Type = "turn_wait"   // Usage, Millis: both of the turn so far
	TypeTurnResume Type = "turn_resume" // Node
	TypeTurnEnd    Type = "turn_end"    // Status, Error, Detail, Model, Usage, Text: what the turn reported, if anything

	TypeApproval Type = "approval" // Call, Name, Args, Host, Expires, Node: where work is held up by it, if any is
	TypeRequest  Type = "request"  // the same, but for Host
	TypeDecision Type = "decision" // ID, Call, Host, Status, Always, Output, Expired

	TypeTaskStart  Type = "task_start"  // Task, Source, Text: its title, Node
	TypeTaskCancel Type = "task_cancel" // ID, Task, Call: the model's call that asked for it, if one did
	TypeTaskEnd    Type = "task_end"    // Task, Status

	TypeStop    Type = "stop"    // ID, KeepTasks
	TypeNew     Type = "new"     // ID; the context starts afresh
	TypeRetry   Type = "retry"   // ID; asks for another answer to the last question
	TypeCompact Type = "compact" // ID; asks for a compaction
	TypeModel   Type = "model"   // ID, Name: the model to use from now on
	TypeTitle   Type = "title"   // Text
	TypeFork    Type = "fork"    // Name: the session that the events so far were copied from
)

// Live frames have the form of an event, but are never stored and have no Seq or Time.
const (
	TypeDelta     Type = "delta"     // Text, Reset
	TypeReasoning Type = "reasoning" // Text
	TypeProgress  Type = "progress"  // Call, Text
)

// Source tells who sent a message or a report.
type Source string

// The sources. Only [SourceUser] gives commands.
const (
	SourceUser       Source = "user"
	SourceHeartbeat  Source = "heartbeat"
	SourceSchedule   Source = "schedule"
	SourceBackground Source = "background"
	SourceAgent      Source = "agent"
)

// Status is the outcome of a turn, a call or a task.
type Status string

// A turn ends as done, stopped, error or interrupted; a call or a task as ok,
// error, denied, cancelled, interrupted or abandoned.
const (
	StatusDone        Status = "done"
	StatusStopped     Status = "stopped"
	StatusOK          Status = "ok"
	StatusError       Status = "error"
	StatusDenied      Status = "denied"
	StatusCancelled   Status = "cancelled"
	StatusInterrupted Status = "interrupted"
	StatusAbandoned   Status = "abandoned" // it was told to end, and may still run
)

// Event is one entry of a log, or a live frame. It is shared once it has been
// encoded, and must not be changed from then on.
type Event struct {
	Type Type      `json:"type"`
	Seq  int64     `json:"seq"`
	Time time.Time `json:"time"`

	ID       string   `json:"id,omitempty"`
	Text     string   `json:"text,omitempty"`
	Images   []Image  `json:"images,omitempty"`
	Files    []File   `json:"files,omitempty"`
	Source   Source   `json:"source,omitempty"`
	Timezone string   `json:"timezone,omitempty"` // the IANA name of the user's zone
	Options  *Options `json:"options,omitempty"`

	Messages []int64 `json:"messages,omitempty"`
	Node     Node    `json:"node,omitempty"`
	Task     string  `json:"task,omitempty"`

	Calls     []Call          `json:"tool_calls,omitempty"`
	Partial   bool            `json:"partial,omitempty"`
	Reset     bool            `json:"reset,omitempty"`
	Reasoning string          `json:"reasoning,omitempty"`
	Extra     json.RawMessage `json:"extra,omitempty"` // the provider's own data, sent back unchanged

	Call   string          `json:"call,omitempty"`
	Name   string          `json:"name,omitempty"`
	Args   json.RawMessage `json:"args,omitempty"`
	Output string          `json:"output,omitempty"`
	Millis int64           `json:"ms,omitempty"`

	Status Status `json:"status,omitempty"`
	Error  string `json:"error,omitempty"`
	Detail string `json:"detail,omitempty"` // what an operator needs beside Error
	Model  string `json:"model,omitempty"`
	Usage  *Usage `json:"usage,omitempty"`
	Note   string `json:"note,omitempty"` // what the model is told of a notice

	Host    string     `json:"host,omitempty"`
	Expires *time.Time `json:"expires,omitempty"`
	Expired bool       `json:"expired,omitempty"` // nobody answered in time
	Always  bool       `json:"always,omitempty"`

	KeepTasks bool `json:"keep_tasks,omitempty"`

	Cleared []int64 `json:"cleared,omitempty"` // events whose content leaves the context
	Dropped []int64 `json:"dropped,omitempty"` // events that leave the context
	// ImagesOnly means that the cleared events keep their text.
	ImagesOnly bool `json:"images_only,omitempty"`

	// JSON is the event as it is stored and sent. [Event.Encode] and [Decode] set it.
	JSON []byte `json:"-"`
}

// Call is a model's request to run a tool.
type Call struct {
	ID    string          `json:"id"`
	Name  string          `json:"name"`
	Args  json.RawMessage `json:"args"`            // always an object
	Extra json.RawMessage `json:"extra,omitempty"` // the provider's own data, sent back unchanged

	// Fault says why the call must not run, such as arguments that were cut short.
	Fault string `json:"fault,omitempty"`
}

// Encode sets e.JSON.
func (e *Event) Encode() (err error) {
	e.JSON, err = encode(e.wire())
	return err
}

// encode leaves raw JSON, such as a call's arguments, as the model wrote it.
func encode(v any) ([]byte, error) { return json.MarshalWithOption(v, json.DisableHTMLEscape()) }

// Live returns a live frame, encoded.
func Live(frame Event) *Event {
	_ = frame.Encode() // it holds only strings
	return &frame
}

// wire returns e with the fields that its type promises, even where they are empty.
func (e *Event) wire() any {
	switch e.Type {
	case TypeDelta, TypeReasoning, TypeProgress, TypeNotice:
		if e.Seq != 0 {
			return e
		}
		return &struct {
			Type  Type   `json:"type"`
			ID    string `json:"id,omitempty"`
			Call  string `json:"call,omitempty"`
			Text  string `json:"text"`
			Reset bool   `json:"reset,omitempty"`
		}{e.Type, e.ID, e.Call, e.Text, e.Reset}
	case TypeMessage:
		return &struct {
			*Event
			ID   string `json:"id"`
			Text string `json:"text"`
		}{e, e.ID, e.Text}
	case TypeTurnStart:
		return &struct {
			*Event
			Messages []int64 `json:"messages"`
		}{e, append([]int64{}, e.Messages...)}
	case TypeAssistant:
		return &struct {
			*Event
			Text    string `json:"text"`
			Calls   []Call `json:"tool_calls"`
			Partial bool   `json:"partial"`
		}{e, e.Text, append([]Call{}, e.Calls...), e.Partial}
	case TypeToolResult:
		return &struct {
			*Event
			Output string `json:"output"`
		}{e, e.Output}
	}
	return e
}

// Decode reads an event that [Event.Encode] wrote. The event keeps data.
func Decode(data []byte) (*Event, error) {
	e := &Event{JSON: data}
	return e, json.Unmarshal(data, e)
}
