package main

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"github.com/pulsegate/pulsegate/gateway/client"
	"github.com/pulsegate/pulsegate/session"
)

type asking struct {
	client.Options
	images, files   []string
	saveTo          string
	timeout         time.Duration
	approve, asJSON bool
	verbose         bool
}

func askCommand(at *target) *cobra.Command {
	a := &asking{Options: client.Options{GiveUp: scriptWait, Waits: true}}
	cmd := at.remote(&cobra.Command{
		Use:   "ask [TEXT...]",
		Short: "Print one answer, for pipes and scripts",
		Long: "Print one answer, for pipes and scripts. What is piped in follows TEXT.\n\n" +
			"Exit codes: 0 answered, 1 failed, 2 wrong usage, 3 gateway unreachable or refusing,\n4 stopped by someone else, 124 timed out, 130 interrupted.",
		Example: "  gateway ask what is in my workspace\n  git diff | gateway ask 'Write a commit message.'",
		RunE:    func(cmd *cobra.Command, args []string) error { return a.run(cmd.Context(), at, args) },
	})
	flags := cmd.Flags()
	flags.StringVarP(&a.Key, "session", "s", "", "go on in the session with this `key` (default a new one)")
	flags.StringVarP(&a.Agent, "agent", "a", "", "the `agent` of a new session")
	flags.StringArrayVar(&a.images, "image", nil, "attach a picture from this `file`; may be repeated")
	flags.StringArrayVarP(&a.files, "file", "f", nil, "attach this `file`, such as a document or a recording; may be repeated")
	addSaveFlag(cmd, &a.saveTo)
	flags.DurationVar(&a.timeout, "timeout", 0, "stop the turn after this long, such as 90s")
	flags.BoolVar(&a.approve, "approve", false, "allow, once each, the calls and hosts that need approval, instead of denying them")
	flags.BoolVar(&a.asJSON, "json", false, "print the answer, its status and its token usage as JSON")
	flags.BoolVarP(&a.verbose, "verbose", "v", false, "show the turn on standard error as it happens")
	return cmd
}

func (a *asking) run(ctx context.Context, at *target, args []string) error {
	message, err := a.compose(args)
	if err != nil {
		return err
	}
	if a.Key == "" {
		a.Key = time.Now().Format("ask-20060102-150405-") + strings.ToLower(rand.Text()[:8])
	}
	s, err := at.openSession(ctx, a.Options)
	if err != nil {
		return err
	}
	defer s.Close()
	ctx, stop := interruptible(ctx)
	defer stop()
	if a.timeout > 0 {
		ctx, stop = context.WithTimeoutCause(ctx, a.timeout, errTimeout)
		defer stop()
	}

	for _, path := range a.files {
		id, err := upload(ctx, s.Client(), path)
		if err != nil {
			return err
		}
		message.Files = append(message.Files, id)
	}
	watch := a.watcher(s)
	answer, err := s.AskMessage(ctx, message, watch)
	if err != nil {
		if ctx.Err() != nil {
			stopTurn(s, watch)
		}
		return err
	}
	saved, err := a.saveSent(ctx, s.Client(), answer.Files)
	return errors.Join(a.print(answer, saved), outcome(answer), err)
}

// saveSent saves the agent's files, and returns their paths.
func (a *asking) saveSent(ctx context.Context, c *client.Client, files []session.File) ([]string, error) {
	paths := []string{}
	for _, file := range files {
		path, err := save(ctx, c, a.saveTo, file)
		if err != nil {
			return paths, fmt.Errorf("saving %s: %w", printable(file.Name), err)
		}
		fmt.Fprintln(os.Stderr, "Saved", printable(path))
		paths = append(paths, path)
	}
	return paths, nil
}

func (a *asking) compose(args []string) (m client.Message, err error) {
	if len(args) == 1 && args[0] == "-" {
		args = nil
	}
	var piped []byte
	if info, err := os.Stdin.Stat(); err == nil && info.Mode()&fs.ModeCharDevice == 0 && (len(args) == 0 || info.Mode()&fs.ModeSocket == 0) {
		if piped, err = readAtMost(os.Stdin); err != nil {
			return m, err
		}
	}
	if !utf8.Valid(piped) {
		return m, errors.New("standard input is not UTF-8 text; attach it with --file")
	}
	if m.Text = strings.Trim(strings.Join(args, " ")+"\n\n"+string(piped), "\n"); strings.TrimSpace(m.Text) == "" && len(a.images)+len(a.files) == 0 {
		return m, fmt.Errorf("%w: give a question, or pipe one in", errUsage)
	}
	for _, path := range a.images {
		file, err := os.Open(path)
		if err != nil {
			return m, err
		}
		data, err := readAtMost(file)
		if file.Close(); err != nil {
			return m, err
		}
		m.Images = append(m.Images, session.Image{Data: data}) // the gateway finds out its type
	}
	return m, nil
}

func readAtMost(file *os.File) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(file, client.MaxFrame+1))
	if len(data) > client.MaxFrame {
		return nil, fmt.Errorf("%s is larger than the %d MiB that a message holds", file.Name(), client.MaxFrame>>20)
	}
	return data, err
}

// watcher answers the approvals of its own turn's calls, so that a script never waits for a person.
func (a *asking) watcher(s *client.Session) func(*client.Frame, session.Answer) {
	progress := &transcript{screen: stream{os.Stderr}}
	own := map[string]bool{} // by the call's id
	return func(f *client.Frame, answer session.Answer) {
		notice := f.Type == session.TypeNotice && f.Stored() && answer.Taken
		if notice || a.verbose && f.Type != session.TypeMessage {
			progress.show(f)
		}
		for _, call := range f.Calls {
			own[call.ID] = answer.Taken
		}
		if f.Type != session.TypeApproval {
			return
		}
		// If the session has ended and cannot take the answer, Ask says why.
		switch {
		case !own[f.Call]:
			progress.line(plain, "An earlier %s waits for approval; /approve or /deny in this session answers it.", subject(&f.Event))
		case a.approve:
			_ = s.Decide(&f.Event, client.Once)
		default:
			progress.line(plain, "Denied a %s, which needs approval; --approve allows such calls.", subject(&f.Event))
			_ = s.Decide(&f.Event, client.Deny)
		}
	}
}

func (a *asking) print(answer session.Answer, files []string) (err error) {
	if a.asJSON {
		return json.NewEncoder(os.Stdout).Encode(map[string]any{
			"session": a.Key, "text": answer.Text, "partial": answer.Cut, "status": answer.Status, "error": answer.Error, "usage": answer.Usage, "files": files,
		})
	}
	if answer.Text != "" {
		_, err = fmt.Println(strings.TrimSuffix(printable(answer.Text), "\n"))
	}
	if answer.Cut && answer.Status == session.StatusDone {
		fmt.Fprintln(os.Stderr, "The answer was cut short.")
	}
	return err
}

// outcome is nil for an answer whose turn ran to its end.
func outcome(answer session.Answer) error {
	switch answer.Status {
	case session.StatusDone:
		return nil
	case session.StatusCancelled:
		return fmt.Errorf("%w: the message was withdrawn", errStopped)
	case session.StatusStopped:
		if answer.Error != "" {
			return fmt.Errorf("%w: %s", errStopped, answer.Error)
		}
		return errStopped
	}
	return fmt.Errorf("the turn failed: %s", answer.Error)
}

// stopTurn keeps a turn from running on for a script that has given up.
func stopTurn(s *client.Session, watch func(*client.Frame, session.Answer)) {
	ctx, cancel := context.WithTimeout(context.Background(), stopWait)
	defer cancel()
	if _, err := s.Ask(ctx, "/stop", nil, watch); err != nil {
		fmt.Fprintln(os.Stderr, "The gateway did not confirm the stop, so the turn may still be running.")
	}
}
