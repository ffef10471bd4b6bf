package files_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"go/build"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"pgregory.net/rapid"
)

func TestGrep(t *testing.T) {
	w := newWorkspace(t, tree{
		"a.go": "one\nTwo\n", "src/b.go": "\ufeffone\r\n", "src/deep/c.txt": "x\none", ".hidden": "one",
		"bin": "one\x00", ".git/config": "one",
	})
	const hidden, a, b, c = ".hidden:1:one\n", "a.go:1:one\n", "src/b.go:1:one\n", "src/deep/c.txt:2:one\n"
	w.gives("grep", args{"pattern": "^one$", "path": "", "glob": ""}, hidden+a+b+c)
	w.gives("grep", args{"pattern": "two"}, "[No matches.]\n")
	w.gives("grep", args{"pattern": "two", "ignore_case": true}, "a.go:2:Two\n")
	w.gives("grep", args{"pattern": "one", "path": "src/b.go"}, b)
	for glob, want := range (tree{"*.go": a + b, "*.{go,txt}": a + b + c, "!*.go": hidden + c, "src/**": b + c, "./src/*.go": b, "./*.go": a, "**/c.txt": c}) {
		w.gives("grep", args{"pattern": "one", "glob": glob}, want)
	}
	w.gives("grep", args{"pattern": "one", "path": "src", "glob": "deep/*"}, c)
	w.gives("grep", args{"pattern": "one", "path": "src", "glob": "src/deep/*"}, c)
	w.refuses("grep", args{"pattern": "("}, "missing closing )")
	w.refuses("grep", args{"pattern": ""}, "the pattern")
	w.refuses("grep", args{"pattern": "a", "glob": "[a"}, "malformed")
}

func TestGrepContext(t *testing.T) {
	w := newWorkspace(t, tree{"a": "1\n2\nhit\n4\nhit\n6\n7\n8\nhit", "far": strings.Repeat("filler\n", 18_724) + "b\nhit\n"})
	w.gives("grep", args{"pattern": "hit", "path": "a", "context": 1}, "a-2-2\na:3:hit\na-4-4\na:5:hit\na-6-6\n--\na-8-8\na:9:hit\n")
	w.gives("grep", args{"pattern": "hit", "path": "far", "context": 2}, "far-18724-filler\nfar-18725-b\nfar:18726:hit\n")
	w.refuses("grep", args{"pattern": "hit", "context": 101}, "0 to 100")
}

func TestGlobsAndPatternsAreBounded(t *testing.T) {
	name := strings.Repeat("a", 250)
	w := newWorkspace(t, tree{name: "x", ".gitignore": strings.Repeat("*a", 400) + "b"})
	w.refuses("grep", args{"pattern": "x", "glob": strings.Repeat("{*,*}", 40) + "z"}, "more than 256 alternatives")
	w.refuses("grep", args{"pattern": "x", "glob": strings.Repeat("*", 1001)}, "more than 1000 bytes")
	w.refuses("grep", args{"pattern": strings.Repeat("a{1000}", 1000)}, "repeats add up")
	w.gives("grep", args{"pattern": "x", "glob": strings.Repeat("*{a}", 200) + "z"}, "[No matches.]\n")
	w.gives("grep", args{"pattern": "x", "glob": "{b,[{a]{?,}}*"}, name+":1:x\n")
}

// No glob, pattern or .gitignore may crash a search or outlast its context.
func FuzzGrep(f *testing.F) {
	f.Add("x", strings.Repeat("{*,*}", 40)+"z", "*.log")
	f.Add(`(\w{30}){30}y`, "**/{a,b/**}/[!x]*", "!a/\n/**/a*a*b")
	w := newWorkspace(f, tree{"a/b/" + strings.Repeat("a", 200): strings.Repeat("x", 20_000)})
	f.Fuzz(func(t *testing.T, pattern, glob, ignore string) {
		w.t = t
		w.put(".gitignore", ignore)
		ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
		defer cancel()
		watchdog := time.AfterFunc(10*time.Second, func() { panic("grep runs on after its context has ended") })
		defer watchdog.Stop()
		if result, _ := w.run(ctx, "grep", args{"pattern": pattern, "glob": glob}); !utf8.ValidString(result.Text) {
			t.Errorf("the result is not UTF-8: %q", result.Text)
		}
	})
}

func TestGrepHonoursGitignore(t *testing.T) {
	w := newWorkspace(t, tree{
		".gitignore":     "\ufeff*.log\r\n# a comment\r\n!keep.log\n/top\nbuild/\ndocs/**\n!docs/index\n{a,b}\n",
		"sub/.gitignore": "!own.log\n/local \n",
	})
	shown := []string{"a", "docs/index", "keep.log", "local", "sub/build", "sub/own.log", "sub/top"}
	for _, name := range append(shown, "x.log", "top", "build/x", "docs/x", "{a,b}", "sub/x.log", "sub/local", "sub/in/build/x") {
		w.put(name, "hit")
	}
	lines := func(names ...string) string { return strings.Join(names, ":1:hit\n") + ":1:hit\n" }
	w.gives("grep", args{"pattern": "hit"}, lines(shown...))
	w.gives("grep", args{"pattern": "hit", "path": "sub"}, lines(shown[4:]...))
	w.gives("grep", args{"pattern": "hit", "path": "build"}, lines("build/x"))
	w.gives("grep", args{"pattern": "hit", "path": "x.log"}, lines("x.log"))
}

func TestGrepSearchesSkippedFoldersOnlyByName(t *testing.T) {
	w := newWorkspace(t, tree{".pulsegate/output/long.txt": "hit", ".gitignore": "vendor/**", "vendor/lib/a": "hit"})
	w.gives("grep", args{"pattern": "hit"}, "[No matches.]\n")
	w.gives("grep", args{"pattern": "hit", "path": "vendor/lib"}, "vendor/lib/a:1:hit\n")
	w.put(".pulsegate/.gitignore", "*")
	for _, path := range []string{".pulsegate", ".pulsegate/output"} {
		w.gives("grep", args{"pattern": "hit", "path": path}, ".pulsegate/output/long.txt:1:hit\n")
	}
}

func TestGrepIsBoundedAndInOrder(t *testing.T) {
	w := newWorkspace(t, nil)
	var all strings.Builder
	for i := range 60 {
		name := fmt.Sprintf("%d/%d", i/10, i%10)
		w.put(name, strings.Repeat("hit\n", 100))
		for line := range 100 {
			fmt.Fprintf(&all, "%s:%d:hit\n", name, line+1)
		}
	}
	got, cut := strings.CutSuffix(w.use("grep", args{"pattern": "hit"}), "[More lines match. Narrow the pattern, path or glob.]\n")
	if !cut || len(got) < 27_000 || !strings.HasPrefix(all.String(), got) {
		t.Errorf("got %d bytes that end in %q", len(got), got[len(got)-80:])
	}
}

func TestGrepInLargeFiles(t *testing.T) {
	w := newWorkspace(t, tree{
		"lines":    strings.Repeat("filler\n", 100_000) + "needle\n",
		"one-line": strings.Repeat("é", 100_000) + "needle" + strings.Repeat("é", 100_000),
	})
	w.gives("grep", args{"pattern": "needle"}, "lines:100001:needle\none-line:1:"+
		strings.Repeat("é", 50)+"needle"+strings.Repeat("é", 97)+" [part of a long line: skip=199900]\n")
	if got := w.use("read_file", args{"path": "one-line", "skip": 199_900}); strings.Index(got, "needle") != 100 {
		t.Errorf("read_file starts with %.100q", got)
	}
}

func TestGrepStopsInsideALine(t *testing.T) {
	w := newWorkspace(t, tree{"a": strings.Repeat("a", 8<<20)})
	ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
	defer cancel()
	slow := strings.Repeat(`\w{1000}`, 50) + `\d` // hours, if it ran to the end
	if _, err := w.run(ctx, "grep", args{"pattern": slow}); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("got %v", err)
	}
}

// The shortcuts that grep takes must never change what it finds.
func TestGrepAgreesWithRegexp(t *testing.T) {
	w := newWorkspace(t, nil)
	letters := []string{"a", "A", "b", "k", "K", "\u212a", "s", "\u017f", "é", "É", "世", " "}
	joined := func(from []string, most int) *rapid.Generator[string] {
		return rapid.Map(rapid.SliceOfN(rapid.SampledFrom(from), 1, most), func(s []string) string { return strings.Join(s, "") })
	}
	operators := []string{"|", ".", "^", "$", `\b`, `\n`, "a*", "b+", "k?", "(ab|Ks)", "(?i:ak)", "(é|)", "(ab){0,2}", "s{2}", "[ab]", "[Aa]"}
	rapid.Check(t, func(t *rapid.T) {
		w.t = t
		lines := rapid.SliceOfN(joined(letters, 8), 30, 60).Draw(t, "lines")
		w.put("f", strings.Join(lines, "\n"))
		for _, pattern := range rapid.SliceOfN(joined(append(operators, letters...), 4), 10, 10).Draw(t, "patterns") {
			for fold, flags := range map[bool]string{false: "", true: "(?i)"} {
				re, want := regexp.MustCompile(flags+pattern), ""
				for i, line := range lines {
					if re.MatchString(line) {
						want += fmt.Sprintf("f:%d:%s\n", i+1, line)
					}
				}
				w.gives("grep", args{"pattern": pattern, "ignore_case": fold}, cmp.Or(want, "[No matches.]\n"))
			}
		}
	})
}

// BenchmarkGrep searches a tenth of Go's own source and then all of it, beside ripgrep where that is installed.
// x-tenth compares the time for each byte with that in the tenth, and x-grep ripgrep's time with ours.
func BenchmarkGrep(b *testing.B) {
	tenth, all := newWorkspace(b, nil), newWorkspace(b, nil)
	all.dir = filepath.Join(build.Default.GOROOT, "src")
	tenthBytes, allBytes := copyTenth(all, tenth)
	for _, c := range []struct{ name, pattern string }{
		{"literal", "ErrDeadlineExceeded"},
		{"ignore_case", "(?i)errdeadlineexceeded"},
		{"regexp", `func \(\w+ \*\w+\) ServeHTTP`},
		{"alternatives", "ErrShortWrite|ErrNoProgress|ErrBadPattern"},
		{"no_literal", `[A-Z]{12}[0-9]{6}[a-z]`},
	} {
		grep := func(b *testing.B, w workspace) float64 {
			for b.Loop() {
				if strings.Contains(w.use("grep", args{"pattern": c.pattern}), "[More lines match") {
					b.Fatal("the search ended early")
				}
			}
			return secondsEach(b)
		}
		var small, large float64
		b.Run(c.name+"/tenth", func(b *testing.B) { small = grep(b, tenth) })
		b.Run(c.name+"/grep", func(b *testing.B) {
			if large = grep(b, all); small > 0 {
				b.ReportMetric(large/float64(allBytes)/(small/float64(tenthBytes)), "x-tenth")
			}
		})
		b.Run(c.name+"/rg", func(b *testing.B) {
			if _, err := exec.LookPath("rg"); err != nil {
				b.Skip(err)
			}
			for b.Loop() {
				rg := exec.CommandContext(b.Context(), "rg", "--hidden", "-n", c.pattern, all.dir)
				if _, err := rg.Output(); err != nil && rg.ProcessState.ExitCode() != 1 {
					b.Fatal(err)
				}
			}
			if large > 0 {
				b.ReportMetric(secondsEach(b)/large, "x-grep")
			}
		})
	}
}

func secondsEach(b *testing.B) float64 { return b.Elapsed().Seconds() / float64(b.N) }

// copyTenth copies every tenth file, and counts the bytes. It reads all, so that no search waits for the disk.
func copyTenth(from, to workspace) (copied, total int) {
	source, seen := os.DirFS(from.dir), 0
	from.must(fs.WalkDir(source, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return err
		}
		data, err := fs.ReadFile(source, name)
		total += len(data)
		if seen++; seen%10 == 0 {
			to.put(name, string(data))
			copied += len(data)
		}
		return err
	}))
	return copied, total
}
