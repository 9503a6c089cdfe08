package harness

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
)

func releaseURL(version string) string {
	return fmt.Sprintf("https://dl.k8s.io/release/v%s/bin/%s/%s", version, runtime.GOOS, runtime.GOARCH)
}

// downloadRelease saves the named programs in dir, each only if it matches its published checksum.
func downloadRelease(ctx context.Context, baseURL, dir string, names []string) error {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	for _, name := range names {
		url := baseURL + "/" + name
		published, err := httpDo(ctx, http.MethodGet, url+".sha256", nil)
		if err != nil {
			return err
		}
		program, err := httpDo(ctx, http.MethodGet, url, nil)
		if err != nil {
			return err
		}
		sum := sha256.Sum256(program)
		if got := hex.EncodeToString(sum[:]); !bytes.HasPrefix(published, []byte(got)) {
			return fmt.Errorf("%s has checksum %s, want %.64s", url, got, published)
		}
		if err := os.WriteFile(filepath.Join(dir, name), program, 0o755); err != nil {
			return err
		}
	}
	return nil
}

// httpDo returns the body of a 200 response.
func httpDo(ctx context.Context, method, url string, body io.Reader) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, 2*startTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, method, url, body)
	if err != nil {
		return nil, err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	data, err := io.ReadAll(response.Body)
	if err := errors.Join(err, response.Body.Close()); err != nil {
		return nil, fmt.Errorf("%s %s: %w", method, url, err)
	}
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("%s %s: %s: %.300s", method, url, response.Status, bytes.TrimSpace(data))
	}
	return data, nil
}
