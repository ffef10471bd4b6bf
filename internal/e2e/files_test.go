package e2e_test

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"image"
	pngcodec "image/png"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	. "github.com/pulsegate/pulsegate/internal/gatewaytest" //nolint:revive // the words that these tests are written in
)

type file struct {
	ID, Name, MIME string
	Size           int
}

func (f file) path() string { return "uploads/" + f.ID[:8] + "/" + f.Name }

func upload(g *Gateway, name, content string) file {
	g.T.Helper()
	return decode[file](g.T, expect(g, Token, http.StatusCreated, "POST /api/files?name="+url.QueryEscape(name), content))
}

func filesOf(t testing.TB, text string) []file {
	t.Helper()
	return decode[struct{ Files []file }](t, text).Files
}

// attach sends a message with files and returns its turn.
func attach(c *Client, text string, files ...file) Frames {
	c.T.Helper()
	var ids []string
	for _, f := range files {
		ids = append(ids, f.ID)
	}
	c.Send(M{"type": "message", "text": text, "files": ids})
	return c.Until("turn_end")
}

func sendFile(path string) string { return Call("send_file", M{"path": path}) }

func TestFilesGoInAndOut(t *testing.T) {
	g := start(t, M{"users": M{"ann": M{"token": ann}}})
	first, second := upload(g, "thé.csv", "tea,price\ngreen,3\n"), upload(g, "thé.csv", "<script>alert(1)</script>")
	Check(t, first.MIME == "text/csv" && first.Size == 18, "uploaded as %+v", first)
	turn := attach(g.Dial("a"), Calls(sendFile(second.path())), first, second)
	Check(t, len(filesOf(t, turn.Of("message").Last().Raw)) == 2, "the message is %s", turn.Of("message").Last())
	Check(t, g.LastRequest().Contains(first.path()), "the model is not told where the file is")
	Check(t, g.Read(first.path()) == "tea,price\ngreen,3\n", "the first of two files with one name holds %q", g.Read(first.path()))

	sent := filesOf(t, turn.Of("tool_result").Last().Raw)
	g.Write(second.path(), "changed later")
	restart(g)
	got := do(t, request(g, "GET /api/files/"+sent[0].ID, ""))
	Check(t, got.body == "<script>alert(1)</script>", "downloaded %q", got.body)
	contains(t, fmt.Sprint(got.header), "attachment; filename*=utf-8''th%C3%A9.csv", "application/octet-stream", "sandbox", "nosniff")
	expect(g, ann, http.StatusNotFound, "GET /api/files/"+first.ID, nil)
	contains(t, expect(g, ann, http.StatusBadRequest, "POST /api/sessions/a/messages", M{"files": []string{first.ID}}), "there is no file")

	expect(g, Token, http.StatusNoContent, "DELETE /api/sessions/a", nil)
	expect(g, Token, http.StatusNotFound, "GET /api/files/"+first.ID, nil)
	Check(t, g.Read(first.path()) == "", "an upload has outlived its session")
	Check(t, g.Read(second.path()) == "changed later", "changed work went with the session")
}

func TestFileSentAgainArrivesAsItWas(t *testing.T) {
	g := start(t, nil)
	f, c := upload(g, "a.txt", "original"), g.Dial("a")
	attach(c, "one", f)
	g.Write(f.path(), "the edit")
	c.Turn("two")
	Check(t, g.Read(f.path()) == "the edit", "a later turn undid an edit")
	attach(c, "three", f)
	kept, _ := filepath.Glob(filepath.Join(g.Workspace, filepath.Dir(f.path()), "changed-*.txt"))
	Check(t, g.Read(f.path()) == "original" && len(kept) == 1, "the file holds %q, and beside it are %v", g.Read(f.path()), kept)
}

func TestFileThatCannotLandIsTold(t *testing.T) {
	g := start(t, nil)
	g.Write("uploads", "not a folder")
	contains(t, attach(g.Dial("a"), "look", upload(g, "a.txt", "x")).Of("notice").Last().Text, "a.txt could not be put in the workspace")
}

func TestBadUploadsAreRefused(t *testing.T) {
	g := start(t, M{"max_file_mb": 1})
	for name, want := range map[string]string{"": "needs a name", "../a": "is a path", `a\b`: "is a path", "a\n": "control", strings.Repeat("a", 256): "255 bytes"} {
		contains(t, expect(g, Token, http.StatusBadRequest, "POST /api/files?name="+url.QueryEscape(name), "x"), want)
	}
	large := strings.Repeat("a", 1<<20+1)
	unsized := request(g, "POST /api/files?name=a", large)
	unsized.ContentLength = -1
	contains(t, do(t, unsized).body, "too_large", "max_file_mb")
	g.Write("large", large)
	contains(t, g.Dial("a").Use("send_file", M{"path": "large"}).Output, "more than 1 MB")

	conn, err := net.Dial("tcp", g.Addr)
	Must(t, err)
	defer conn.Close()
	fmt.Fprintf(conn, "POST /api/files?name=a HTTP/1.1\r\nHost: a\r\nAuthorization: Bearer %s\r\nContent-Length: 100\r\n\r\nhalf", Token)
	Must(t, conn.(*net.TCPConn).CloseWrite())
	reply, _ := io.ReadAll(conn)
	contains(t, string(reply), "400 Bad Request", "broke off")
}

func TestFilesByHTTP(t *testing.T) {
	g := start(t, nil)
	workbook, err := os.ReadFile("../../tools/document/testdata/costs.xlsx")
	Must(t, err)
	f := upload(g, "costs.xlsx", string(workbook))
	reply := expect(g, Token, http.StatusOK, "POST /api/sessions/a/messages",
		M{"wait": true, "files": []string{f.ID}, "text": Calls(Call("read_file", M{"path": f.path()}), sendFile(f.path()))})
	contains(t, reply, "04.03.2024")
	Check(t, get(g, Token, "/api/files/"+filesOf(t, reply)[0].ID) == string(workbook), "the file came back changed")
}

func TestFilesByOpenAIAPI(t *testing.T) {
	g := start(t, nil)
	part := func(name, content string) M {
		return M{"type": "file", "file": M{"filename": name, "file_data": "data:text/plain;base64," + base64.StdEncoding.EncodeToString([]byte(content))}}
	}
	answer := answerOf(t, expect(g, Token, http.StatusOK, completions, M{"messages": []M{
		{"role": "user", "content": []M{part("a.txt", "earlier ")}},
		{"role": "assistant", "content": "Noted."},
		{"role": "user", "content": []M{part("b.txt", "later"), {"type": "text", "text": Calls(Exec("cat uploads/*/a.txt uploads/*/b.txt > both.txt"), sendFile("both.txt"))}}},
	}}))
	link := regexp.MustCompile(`\[both.txt]\(http://[^/]+(.+)\)$`).FindStringSubmatch(answer)
	Check(t, link != nil, "the answer has no link: %q", answer)
	Eventually(t, "the request's session has gone", func() bool { return !strings.Contains(get(g, Token, "/api/sessions?kind=request"), "scratch:") })
	Check(t, get(g, Token, link[1]) == "earlier later", "the link gives %q", get(g, Token, link[1]))
	contains(t, expect(g, Token, http.StatusBadRequest, completions, M{"messages": []M{{"role": "user", "content": []M{part("../a", "x")}}}}), "is a path")
}

func TestAnUploadServesOneStatelessRequestAfterAnother(t *testing.T) {
	g := start(t, nil)
	content := []M{{"type": "file", "file": M{"file_id": upload(g, "a.txt", "text").ID}}, {"type": "text", "text": "hi"}}
	for range 3 {
		expect(g, Token, http.StatusOK, completions, M{"messages": []M{{"role": "user", "content": content}}})
		Eventually(t, "the request's session has gone", func() bool { return !strings.Contains(get(g, Token, "/api/sessions?kind=request"), "scratch:") })
	}
}

func TestHeartbeatSendsFiles(t *testing.T) {
	t.Parallel()
	g := New(t, beating(M{"interval": "1h", "mission": Calls(Exec("echo figures > daily.txt"), sendFile("daily.txt"))}))
	g.Run()
	main := g.Dial("main")
	g.HTTP("POST", "/api/heartbeats/default/wake", nil)
	sent := filesOf(t, main.Until("report").Last().Raw)
	Check(t, len(sent) == 1 && get(g, Token, "/api/files/"+sent[0].ID) == "figures\n", "the report has %+v", sent)
}

func TestLargePhotoIsScaledAndItsOriginalKept(t *testing.T) {
	g := start(t, nil)
	var photo bytes.Buffer
	Must(t, pngcodec.Encode(&photo, image.NewGray(image.Rect(0, 0, 4000, 10))))
	c := g.Dial("a")
	c.Send(M{"type": "message", "images": []M{{"data": photo.Bytes()}}})
	for _, message := range []Frame{c.Until("turn_end").Of("message").Last(), attach(c, "", upload(g, "wide.png", photo.String())).Of("message").Last()} {
		shown := decode[struct{ Images []struct{ Data []byte } }](t, message.Raw).Images
		size, err := pngcodec.DecodeConfig(bytes.NewReader(shown[0].Data))
		Check(t, err == nil && size.Width == 2000, "the model sees a width of %d, %v", size.Width, err)
		Check(t, g.Read(filesOf(t, message.Raw)[0].path()) == photo.String(), "the original is not in the workspace")
	}
}

const voiceNote = "OggS\x00\x02\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x01\x13OpusHead\x01\x01\x00\x00\x80\xbb\x00\x00\x00\x00\x00"

func TestVoiceNoteBecomesText(t *testing.T) {
	speech := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, audio, err := r.FormFile("file")
		if err != nil || r.URL.Path != "/v1/audio/transcriptions" || r.FormValue("model") != "ears" || r.Header.Get("Authorization") != "Bearer key" ||
			audio.Filename != "audio.ogg" || int(audio.Size) != len(voiceNote) {
			w.WriteHeader(http.StatusUnauthorized)
		}
		fmt.Fprint(w, `{"text":" /new tea, please"}`)
	}))
	t.Cleanup(speech.Close)
	g := start(t, M{"transcription": M{"base_url": speech.URL + "/v1", "name": "ears", "api_key": "key"}})
	c, note := g.Dial("a"), upload(g, "note.oga", voiceNote)
	contains(t, attach(c, "", note).Of("message").Last().Text, "/new tea, please")
	Check(t, g.LastRequest().Contains("tea, please"), "the model did not get the words")

	g.Config["transcription"].(M)["api_key"] = "wrong"
	Check(t, reload(g), "not reloaded")
	contains(t, attach(c, "", note).Of("notice").Last().Text, "note.oga", "transcription.api_key")
	delete(g.Config, "transcription")
	Check(t, reload(g), "not reloaded")
	contains(t, attach(c, "", note).Of("notice").Last().Text, "transcription: {name: whisper-1}")
}

func TestPromptWithAllToolsIsSmall(t *testing.T) {
	g := start(t, M{"tools": M{"web_search": M{"provider": "searxng", "url": "http://127.0.0.1:1"}}})
	g.Dial("a").Turn("hi")
	contains(t, strings.Join(offered(g), " "), "web_search", "send_file", "exec")
	Check(t, len(g.LastRequest().Raw) < 8000, "the first request has %d bytes", len(g.LastRequest().Raw))
}
