package api

import (
	"cmp"
	"io"
	"mime"
	"net/http"
	"strconv"
)

func (s *Server) upload(w http.ResponseWriter, r *http.Request, who caller) error {
	files, name := who.policy.Files, r.URL.Query().Get("name")
	if err := files.CheckSize(name, r.ContentLength); err != nil {
		return err
	}
	if err := s.Quota.Check(r.Context(), who.User, r.ContentLength); err != nil {
		return err
	}
	file, err := files.Put(r.Context(), who.User, name, r.Header.Get("Content-Type"), patientReader{r.Body, func() { awaitBody(w) }})
	if err != nil {
		return err
	}
	w.Header().Set("Location", "/api/files/"+file.ID)
	return respond(w, http.StatusCreated, file)
}

// download sends a file so that a browser saves it, and could not run it even if it were shown.
func (s *Server) download(w http.ResponseWriter, r *http.Request, who caller) error {
	file, content, err := s.Store.OpenFile(r.Context(), who.User, r.PathValue("id"))
	if err != nil {
		return err
	}
	defer content.Close()
	header := w.Header()
	header.Set("Content-Type", "application/octet-stream")
	header.Set("Content-Length", strconv.FormatInt(file.Size, 10)) // by which a client can tell a cut download
	header.Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": cmp.Or(file.Name, file.ID)}))
	header.Set("Content-Security-Policy", "sandbox; default-src 'none'")
	if r.Method != http.MethodHead {
		_, _ = io.Copy(patient(w), content)
	}
	return nil
}
