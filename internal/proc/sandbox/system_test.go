package sandbox

import (
	"errors"
	"os"
	"slices"
	"testing"
)

func TestPrivateFilesAreFoundAtAnyDepth(t *testing.T) {
	t.Chdir(t.TempDir())
	err := errors.Join(os.MkdirAll("etc/a/closed", 0o700), os.WriteFile("etc/a/key", nil, 0o640), os.WriteFile("etc/a/closed/key", nil, 0o600),
		os.WriteFile("etc/open", nil, 0o600), os.Chmod("etc/open", 0o644), os.Chmod("etc", 0o755), os.Chmod("etc/a", 0o755))
	if err != nil {
		t.Fatal(err)
	}
	if got, want := privateFiles("etc"), []string{"etc/a/closed", "etc/a/key"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
