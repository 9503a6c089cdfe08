package harness

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
)

// usePrograms puts shell scripts first on PATH, and returns their folder.
func usePrograms(t *testing.T, scripts map[string]string) string {
	t.Helper()
	dir := t.TempDir()
	for name, script := range scripts {
		if err := os.WriteFile(filepath.Join(dir, name), []byte("#!/bin/sh\n"+script+"\n"), 0o755); err != nil {
			t.Fatal(err)
		}
	}
	t.Setenv("PATH", dir+string(os.PathListSeparator)+os.Getenv("PATH"))
	return dir
}

func TestBinariesAtHandAreUsedUnlessTheirVersionIsWrong(t *testing.T) {
	dir := usePrograms(t, map[string]string{"kube-apiserver": "echo Kubernetes v1.31.4", "kube-controller-manager": "", "kubectl": ""})
	for _, test := range []struct{ name, binDir, version, wantErr string }{
		{name: "any version on PATH will do"},
		{name: "the version that was asked for will do", binDir: dir, version: "v1.31.4"},
		{name: "another version is refused", binDir: dir, version: "1.30.3", wantErr: "is Kubernetes v1.31.4, but KNOCKON_KUBE_VERSION is 1.30.3"},
		{name: "an empty folder is refused", binDir: t.TempDir(), wantErr: "KNOCKON_BIN_DIR"},
	} {
		t.Run(test.name, func(t *testing.T) {
			t.Setenv("KNOCKON_BIN_DIR", test.binDir)
			t.Setenv("KNOCKON_KUBE_VERSION", test.version)
			found, err := findKubernetes(t.Context(), t.Logf)
			if test.wantErr != "" {
				if err == nil || !strings.Contains(err.Error(), test.wantErr) {
					t.Errorf("got %v, want %q", err, test.wantErr)
				}
			} else if err != nil || found["kubectl"] != filepath.Join(dir, "kubectl") {
				t.Errorf("got %v and %v, want the programs in %s", found, err, dir)
			}
		})
	}
}

func TestADownloadIsKeptOnlyIfItsChecksumMatches(t *testing.T) {
	const program = "a program"
	sum := fmt.Sprintf("%x\n", sha256.Sum256([]byte(program)))
	files := map[string]string{
		"/whole": program, "/whole.sha256": sum,
		"/cut": program[:4], "/cut.sha256": sum,
		"/blank": program, "/blank.sha256": "",
		"/unlisted": program,
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if body, ok := files[r.URL.Path]; ok {
			fmt.Fprint(w, body)
		} else {
			http.NotFound(w, r)
		}
	}))
	defer server.Close()

	for name, wantErr := range map[string]string{"whole": "", "cut": "has checksum", "blank": "has checksum", "unlisted": "404"} {
		dir := t.TempDir()
		err := downloadRelease(t.Context(), server.URL, dir, []string{name})
		saved, readErr := os.ReadFile(filepath.Join(dir, name))
		if wantErr == "" && (err != nil || string(saved) != program) {
			t.Errorf("%s: got %q and %v, want the program", name, saved, err)
		}
		if wantErr != "" && (err == nil || !strings.Contains(err.Error(), wantErr) || readErr == nil) {
			t.Errorf("%s: got %q and %v, want no file and %q", name, saved, err, wantErr)
		}
	}
}

func TestTheCacheIsFilledOnceAndAgainAfterAFailure(t *testing.T) {
	t.Setenv("HOME", t.TempDir())
	t.Setenv("XDG_CACHE_HOME", t.TempDir())
	broken := errors.New("broken")
	if _, err := cached("thing", func(string) error { return broken }); !errors.Is(err, broken) {
		t.Fatalf("got %v, want the failure", err)
	}

	var (
		fills atomic.Int32
		users sync.WaitGroup
	)
	for range 8 {
		users.Go(func() {
			if _, err := cached("thing", func(dir string) error {
				fills.Add(1)
				return os.Mkdir(dir, 0o755)
			}); err != nil {
				t.Error(err)
			}
		})
	}
	users.Wait()
	if fills.Load() != 1 {
		t.Errorf("filled %d times, want once", fills.Load())
	}
}
