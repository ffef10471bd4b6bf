// Package onboard asks a new user what a first config needs, and tries each answer.
package onboard

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/pulsegate/pulsegate/internal/zone"
	"github.com/pulsegate/pulsegate/runner/provider"
)

// Interview is one run through the questions.
type Interview struct {
	Out io.Writer
	// Read shows a prompt and returns the answer. An error, such as the end of the input, ends the interview.
	Read func(prompt string, secret bool) (string, error)
	// Try asks a model for an answer, and describes how that went.
	Try  func(ctx context.Context, model provider.Config) (string, error)
	Apps []App
}

// Run returns the text of a config.
func (v *Interview) Run(ctx context.Context) (string, error) {
	var config strings.Builder
	for _, step := range []func(context.Context) (string, error){v.model, v.timezone, v.chatApp} {
		text, err := step(ctx)
		if err != nil {
			return "", err
		}
		config.WriteString(text)
	}
	return config.String(), nil
}

func (v *Interview) say(format string, args ...any) { fmt.Fprintf(v.Out, format+"\n", args...) }

// ask returns the answer to a question, or usual for none.
func (v *Interview) ask(question, usual string) (string, error) {
	if usual != "" {
		question += " [" + usual + "]"
	}
	answer, err := v.Read(question+": ", false)
	return cmp.Or(strings.TrimSpace(answer), usual), err
}

func (v *Interview) askSecret(question string) (string, error) {
	answer, err := v.Read(question+": ", true)
	return strings.TrimSpace(answer), err
}

func (v *Interview) list(choices []string) {
	for i, choice := range choices {
		v.say("  %2d  %s", i+1, choice)
	}
}

// choose returns the index of one of some choices, given by its number or its name. The first is the default.
func (v *Interview) choose(question string, choices []string) (int, error) {
	v.say("\n%s", question)
	v.list(choices)
	for {
		answer, err := v.ask("Number", "1")
		if err != nil {
			return 0, err
		}
		for i, choice := range choices {
			if answer == strconv.Itoa(i+1) || strings.EqualFold(answer, choice) {
				return i, nil
			}
		}
		v.say("Give a number from 1 to %d.", len(choices))
	}
}

func (v *Interview) timezone(context.Context) (string, error) {
	for v.say(""); ; {
		name, err := v.ask("Your time zone", cmp.Or(zone.Local(), "UTC"))
		if err != nil {
			return "", err
		}
		if _, err = zone.Load(name); err == nil {
			return "timezone: " + quote(name) + "\n", nil
		}
		v.say("That %v.", err)
	}
}

// quote returns a config value that stands for exactly a text.
func quote(text string) string { return strconv.Quote(strings.ReplaceAll(text, "${", "$${")) }
