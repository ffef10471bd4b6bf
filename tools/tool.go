// Package tools defines what a tool is and holds the built-in ones.
//
// A tool is a function and an argument struct, joined by [New]. Tools of MCP
// servers come from package mcp below this one.
package tools

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/pulsegate/pulsegate/session"
)

// Tool is something that a model can call.
type Tool struct {
	Name        string
	Description string
	// Schema returns the JSON Schema of the arguments, an object.
	Schema func() json.RawMessage
	// Concurrent lets a call overlap its concurrent neighbours. Without it a
	// call runs alone, whether or not it changes anything.
	Concurrent bool
	// Group, unless nil, is the set that the tool comes with. Such tools are
	// offered on demand when there are too many to describe in every request.
	Group *Group
	// Run makes the call. When ctx ends it must return soon, with nothing left
	// running. The model is shown the result, the error, or both.
	Run func(ctx context.Context, call Call) (Result, error)
}

// Group is a set of tools from one source, such as an MCP server.
type Group struct {
	Name         string
	Instructions string // on how to use them, for the model
}

// Result is what the model gets from a call.
type Result struct {
	Text   string
	Images []session.Image
	// Files are handed to the person, not to the model. The call has stored them for its session's user.
	Files []session.File
}

// MaxImage is the most bytes of an image in a result: 5 MB in base64, above which providers refuse it.
const MaxImage = 3_750_000

// IsImage reports whether models take images of a media type.
func IsImage(mime string) bool {
	return mime == "image/png" || mime == "image/jpeg" || mime == "image/gif" || mime == "image/webp"
}

// Describe joins what a tool or task returned into valid text for the model.
func Describe(output string, err error) string {
	if err != nil {
		if output != "" && !strings.HasSuffix(output, "\n") {
			output += "\n"
		}
		output += "Error: " + err.Error()
	}
	return strings.ToValidUTF8(output, "\uFFFD")
}

// Call is one use of a tool.
type Call struct {
	session.Call
	Session   session.Key
	Agent     string
	Origin    session.Source // who set off the work that led to this call
	Workspace string         // an absolute path; the folder exists
	// Expiry, unless nil, returns when this node's right to run commands ends
	// if it is not renewed. No process may run past it.
	Expiry func() time.Time
	Host   Host
}

// New makes a tool whose arguments are the JSON form of the struct A. A field
// is required unless it is tagged omitempty, and its jsonschema tag describes
// it. Arguments that do not fit are refused before run sees them.
func New[A any](name, description string, run func(ctx context.Context, call Call, args A) (string, error)) Tool {
	return NewRich(name, description, func(ctx context.Context, call Call, args A) (Result, error) {
		text, err := run(ctx, call, args)
		return Result{Text: text}, err
	})
}

// NewRich is [New] for a tool that can return images.
func NewRich[A any](name, description string, run func(ctx context.Context, call Call, args A) (Result, error)) Tool {
	schema := sync.OnceValue(schemaOf[A]) // on first use, to keep start-up short
	return Tool{
		Name:        name,
		Description: description,
		Schema:      func() json.RawMessage { return schema().json },
		Run: func(ctx context.Context, call Call) (Result, error) {
			var args A
			if err := schema().decode(call.Args, &args); err != nil {
				return Result{}, fmt.Errorf("bad arguments for %s: %w", name, err)
			}
			return run(ctx, call, args)
		},
	}
}
