package api

import (
	"bufio"
	"cmp"
	"io"
	"math"
	"net/http"

	"github.com/pulsegate/pulsegate/session"
)

func (s *Server) listEvents(w http.ResponseWriter, r *http.Request, _ caller, key session.Key) error {
	since, badSince := number(r.URL.Query(), "since", 0)
	until, badUntil := number(r.URL.Query(), "until", math.MaxInt64)
	head, err := session.HeadOf(r.Context(), s.Store, key)
	if err := cmp.Or(badSince, badUntil, err); err != nil {
		return err
	}
	if head.Seq == 0 {
		return missing(key)
	}
	return streamLines(w, func(out io.Writer) error {
		for entry, err := range session.Entries(r.Context(), s.Store, key, since, min(until, head.Seq)) {
			if err == nil {
				err = session.WriteEvent(r.Context(), out, s.Store, key.User, entry.JSON)
			}
			if err == nil {
				_, err = io.WriteString(out, "\n")
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
}

// streamLines sends JSON Lines. A failure in mid-body breaks the connection, so that no client takes a part for the whole.
func streamLines(w http.ResponseWriter, write func(io.Writer) error) error {
	w.Header().Set("Content-Type", "application/jsonl")
	sent := &counter{Writer: patient(w)}
	out := bufio.NewWriterSize(sent, 64<<10)
	err := write(out)
	if err == nil {
		err = out.Flush()
	}
	if err != nil && sent.bytes > 0 {
		panic(http.ErrAbortHandler)
	}
	return err
}

type counter struct {
	io.Writer
	bytes int
}

func (c *counter) Write(p []byte) (int, error) {
	c.bytes += len(p)
	return c.Writer.Write(p)
}
