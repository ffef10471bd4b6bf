package mcp

import (
	"errors"
	"maps"
	"slices"
)

// ForeignKeys are other clients' ways to switch a server off, restrict it or set it up. Each means what it means there.
type ForeignKeys struct {
	Enabled        *bool             `yaml:"enabled"`
	IsActive       *bool             `yaml:"isActive"`
	SandboxEnabled bool              `yaml:"sandboxEnabled"`
	Environment    map[string]string `yaml:"environment"`
	HTTPHeaders    map[string]string `yaml:"http_headers"`

	// Tools is a list of the tools to offer, or has the lists include and exclude.
	Tools              any      `yaml:"tools"`
	EnabledTools       []string `yaml:"enabledTools"`
	EnabledToolsSnake  []string `yaml:"enabled_tools"`
	AllowedTools       []string `yaml:"allowedTools"`
	AllowedToolsSnake  []string `yaml:"allowed_tools"`
	DisabledToolsSnake []string `yaml:"disabled_tools"`
}

// Native returns c with the meaning of its [ForeignKeys] in its own fields.
func (c ServerConfig) Native() ServerConfig {
	f := c.ForeignKeys
	c.ForeignKeys = ForeignKeys{}
	c.Disabled = c.Disabled || f.Enabled != nil && !*f.Enabled || f.IsActive != nil && !*f.IsActive
	c.Sandbox = c.Sandbox || f.SandboxEnabled
	c.Env, c.Headers = merged(f.Environment, c.Env), merged(f.HTTPHeaders, c.Headers)
	include, exclude, _ := toolLists(f.Tools)
	c.Exclude = slices.Concat(c.Exclude, exclude, f.DisabledToolsSnake)
	for _, allowed := range [][]string{include, c.IncludeTools, f.EnabledTools, f.EnabledToolsSnake, f.AllowedTools, f.AllowedToolsSnake} {
		if allowed != nil && len(allowed) == 0 { // allows nothing, unlike an empty include
			c.Exclude = append(c.Exclude, "*")
		}
		c.Include = slices.Concat(c.Include, allowed)
	}
	c.IncludeTools = nil
	return c
}

func merged(base, over map[string]string) map[string]string {
	if base == nil {
		return over
	}
	all := maps.Clone(base)
	maps.Copy(all, over)
	return all
}

// toolLists reads the key tools.
func toolLists(value any) (include, exclude []string, err error) {
	lists, nested := value.(map[string]any)
	if !nested {
		lists = map[string]any{"include": value}
	}
	include, isInclude := names(lists["include"])
	exclude, isExclude := names(lists["exclude"])
	for key := range lists {
		if key != "include" && key != "exclude" || !isInclude || !isExclude {
			return nil, nil, errors.New("tools cannot be read; write include, exclude or approve with the tools' names in its place")
		}
	}
	return include, exclude, nil
}

func names(value any) (all []string, ok bool) {
	list, isList := value.([]any)
	if !isList {
		return nil, value == nil
	}
	all = []string{}
	for _, item := range list {
		name, isText := item.(string)
		if !isText {
			return nil, false
		}
		all = append(all, name)
	}
	return all, true
}
