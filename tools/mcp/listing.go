package mcp

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/mark3labs/mcp-go/mcp"

	"github.com/pulsegate/pulsegate/internal/schema"
)

// Limits of one server's tool list.
const (
	maxPages     = 1000
	maxListBytes = 16 << 20
)

// listing is what a server has to offer.
type listing struct {
	tools        []listedTool // by name
	hasResources bool
	instructions string
}

type listedTool struct {
	Name        string
	Description string
	InputSchema json.RawMessage
	Annotations struct{ ReadOnlyHint any }
	Execution   struct{ TaskSupport string }
}

// page is one answer to any of the list requests.
type page struct {
	Tools             []listedTool
	Resources         []listedResource
	ResourceTemplates []listedResource
	NextCursor        mcp.Cursor
}

func (c *connection) list(hadResources bool) (listing, error) {
	tools, err := c.listTools()
	if err != nil && !errors.Is(err, mcp.ErrMethodNotFound) {
		return listing{}, err
	}
	// A tool that runs only as a task of the protocol's own kind could not be called.
	tools = slices.DeleteFunc(tools, func(t listedTool) bool { return t.Name == "" || t.Execution.TaskSupport == "required" })
	slices.SortStableFunc(tools, func(a, b listedTool) int { return strings.Compare(a.Name, b.Name) })
	tools = slices.CompactFunc(tools, func(a, b listedTool) bool { return a.Name == b.Name })
	for i := range tools {
		tools[i].InputSchema = schema.Repair(tools[i].InputSchema)
	}
	return listing{tools, c.hasResources(hadResources), c.instructions}, nil
}

func (c *connection) listTools() ([]listedTool, error) {
	var tools []listedTool
	var req mcp.ListToolsRequest
	for pages, size := 0, 0; pages < maxPages && size < maxListBytes; pages++ {
		p, n, err := c.page(func(ctx context.Context, c *connection) error {
			_, err := c.client.ListToolsByPage(ctx, req)
			return err
		})
		tools, size = append(tools, p.Tools...), size+n
		if err != nil || p.NextCursor == "" || p.NextCursor == req.Params.Cursor {
			return tools, err
		}
		req.Params.Cursor = p.NextCursor
	}
	return nil, fmt.Errorf("the list is longer than %d pages or %d MiB", maxPages, maxListBytes>>20)
}

// hasResources looks for one, since many servers declare resources and have none.
// A failure leaves the answer as it was, since the tools are of use all the same.
func (c *connection) hasResources(had bool) bool {
	return c.client.GetServerCapabilities().Resources != nil &&
		slices.ContainsFunc([]request{resourcesPage(""), templatesPage}, func(send request) bool {
			p, _, err := c.page(send)
			if err != nil && !errors.Is(err, mcp.ErrMethodNotFound) {
				return had
			}
			return len(p.Resources)+len(p.ResourceTemplates) > 0
		})
}

func (c *connection) page(send request) (p page, size int, err error) {
	var e exchange
	if err = e.do(c.ctx, c, send); err == nil {
		err = decode(e.result, &p)
	}
	return p, len(e.result), err
}

func decode(result json.RawMessage, into any) error {
	if err := json.Unmarshal(result, into); err != nil {
		return fmt.Errorf("the server's answer is malformed: %w", err)
	}
	return nil
}
