package api

import (
	"errors"
	"io"
	"net/http"
	"os"

	"github.com/pulsegate/pulsegate/session"
	"github.com/pulsegate/pulsegate/session/archive"
)

const maxImport = 16 << 30

func (s *Server) export(w http.ResponseWriter, r *http.Request, who caller) error {
	keys := each(r.URL.Query()["session"], func(name string) session.Key { return session.Key{User: who.User, Name: name} })
	return streamLines(w, func(out io.Writer) error { return archive.Export(r.Context(), s.Store, out, keys...) })
}

func (s *Server) importArchive(w http.ResponseWriter, r *http.Request, who caller) error {
	// The archive is read twice, to check it and to store it.
	dir := who.policy.Config.DataDir
	if err := os.MkdirAll(dir, 0o700); err != nil { // a node of a cluster may have had no use for it yet
		return err
	}
	spool, err := os.CreateTemp(dir, "import")
	if err != nil {
		return err
	}
	defer spool.Close()
	_ = os.Remove(spool.Name()) // now, so that not even a crash leaves it behind
	_, err = io.Copy(spool, patientReader{http.MaxBytesReader(w, r.Body, maxImport), func() { awaitBody(w) }})
	if disk, ok := errors.AsType[*os.PathError](err); ok {
		return disk
	} else if err != nil {
		return badBody(err)
	}
	if _, err := spool.Seek(0, io.SeekStart); err != nil {
		return err
	}
	keys, err := archive.Import(r.Context(), s.Store, spool)
	s.Loop.Recheck(keys...)
	if err != nil {
		return err
	}
	return respond(w, http.StatusOK, object{"imported": orEmpty(keys)})
}
