package provider_test

import (
	"context"
	"fmt"
	"log"
	"net/http/httptest"

	"github.com/pulsegate/pulsegate/internal/fakemodel"
	"github.com/pulsegate/pulsegate/runner"
	"github.com/pulsegate/pulsegate/runner/provider"
	"github.com/pulsegate/pulsegate/runner/retry"
	"github.com/pulsegate/pulsegate/session"
)

// terminal prints a reply as it is written.
type terminal struct{}

func (terminal) Text(text string)   { fmt.Print(text) }
func (terminal) Reasoning(string)   {}
func (terminal) Reset()             { fmt.Println() }
func (terminal) Notice(text string) { fmt.Println(text) }

func Example() {
	server := httptest.NewServer(&fakemodel.Model{})
	defer server.Close()

	model, err := provider.New(provider.Config{BaseURL: server.URL + "/v1", Name: "fake"})
	if err != nil {
		log.Print(err)
		return
	}
	defer model.Close()

	req := runner.Request{Messages: []*session.Message{{Role: session.RoleUser, Text: "@say[Hello.]"}}}
	if _, err := retry.New(model).Complete(context.Background(), req, terminal{}); err != nil {
		log.Print(err)
	}
	// Output: Hello.
}
