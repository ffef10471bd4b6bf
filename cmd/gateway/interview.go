package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"sync"

	"golang.org/x/term"

	"github.com/pulsegate/pulsegate/gateway"
	"github.com/pulsegate/pulsegate/gateway/client"
	"github.com/pulsegate/pulsegate/gateway/config"
	"github.com/pulsegate/pulsegate/internal/onboard"
	"github.com/pulsegate/pulsegate/internal/proc"
)

// interview asks for a first config, writes it, and opens a chat with it.
func interview(ctx context.Context, path string) error {
	fmt.Printf("A few questions set Pulsegate up. Ctrl-C leaves, and writes nothing.\n"+
		"If you come from OpenClaw, nanobot, PicoClaw or Hermes, run `%s migrate FOLDER` instead.\n", ownName())
	text, err := (&onboard.Interview{Out: cleaned{os.Stdout}, Read: newPrompter(), Try: tryModel, Apps: onboard.Apps}).Run(ctx)
	if errors.Is(err, io.EOF) {
		return interruption{}
	} else if err != nil {
		return err
	}
	if err := config.Create(path, text+"\n"+starter); err != nil {
		return err
	}
	fmt.Printf("\nWrote %s. Here is your first chat; Ctrl-D leaves it.\n\n", path)
	err = firstChat(ctx, path)
	fmt.Printf("\nTo keep the gateway running, with its web page and chat apps:\n\n  %s serve%s\n", ownName(), configFlag(path))
	return err
}

// newPrompter returns a function that reads a line from the terminal. Ctrl-C and Ctrl-D give [io.EOF].
func newPrompter() func(prompt string, secret bool) (string, error) {
	terminal := term.NewTerminal(struct {
		io.Reader
		io.Writer
	}{os.Stdin, os.Stdout}, "")
	return func(prompt string, secret bool) (string, error) {
		fd := int(os.Stdin.Fd())
		cooked, err := term.MakeRaw(fd)
		if err != nil {
			return "", err
		}
		defer term.Restore(fd, cooked) //nolint:errcheck // there is nothing else to try
		if width, height, err := term.GetSize(fd); err == nil && width > 0 {
			_ = terminal.SetSize(width, height) // it only redraws
		}
		if secret {
			return terminal.ReadPassword(prompt)
		}
		terminal.SetPrompt(prompt)
		return terminal.ReadLine()
	}
}

// cleaned keeps what servers say from steering the terminal.
type cleaned struct{ io.Writer }

func (c cleaned) Write(p []byte) (int, error) {
	_, err := io.WriteString(c.Writer, printable(string(p)))
	return len(p), err
}

// firstChat runs a gateway for as long as one chat lasts.
func firstChat(ctx context.Context, path string) error {
	cfg, err := config.Load(path)
	if err != nil {
		return err
	}
	cfg.Listen = "127.0.0.1:0"
	log := slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelError}))
	if err := proc.Protect(); err != nil {
		log.Error("cannot hide this process's memory from the user's other programs", "error", err)
	}
	g, err := gateway.New(ctx, cfg, gateway.Options{Log: log})
	if err != nil {
		return err
	}
	serving, stop := context.WithCancel(ctx)
	var running sync.WaitGroup
	running.Go(func() { err = g.Run(serving, nil) })
	errChat := runChat(ctx, &target{configPath: path, url: g.URL()}, client.Options{Key: "main"}, saveFolder)
	stop()
	running.Wait()
	return errors.Join(errChat, err)
}
