package api

import (
	"io"
	"net/http"
	"time"
)

const (
	// patience is how long a peer may take to accept the next piece of a write.
	patience = 30 * time.Second
	// uploadTime is how long a request's body may take to arrive.
	uploadTime = 2 * time.Minute
)

// boundBodies gives each body uploadTime to arrive, also one that no handler
// wants: net/http reads that before it answers. It lifts the deadline at a body's end.
func boundBodies(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.ContentLength != 0 {
			awaitBody(w)
		}
		next.ServeHTTP(w, r)
	})
}

func awaitBody(w http.ResponseWriter) {
	_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(uploadTime))
}

// patientReader is a body or frame that may take any time, as long as it makes progress.
type patientReader struct {
	io.Reader
	extend func() // the deadline
}

func (r patientReader) Read(p []byte) (int, error) {
	n, err := r.Reader.Read(p)
	if err == nil {
		r.extend()
	}
	return n, err
}

// patientWriter is a response that is written patiently.
type patientWriter struct{ http.ResponseWriter }

func patient(w http.ResponseWriter) io.Writer { return patientWriter{w} }

func (w patientWriter) Write(p []byte) (int, error) {
	return writePatiently(w.ResponseWriter, http.NewResponseController(w.ResponseWriter), p)
}

// writePatiently waits for a slow peer for as long as it makes progress.
func writePatiently(w io.Writer, clock interface{ SetWriteDeadline(time.Time) error }, p []byte) (written int, err error) {
	for len(p) > written && err == nil {
		_ = clock.SetWriteDeadline(time.Now().Add(patience))
		var n int
		n, err = w.Write(p[written:min(len(p), written+256<<10)])
		written += n
	}
	return written, err
}
