package harness

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
)

// lockCache returns the named folder of the user's cache, locked against other programs,
// as "go test" runs several packages at once.
func lockCache(name string) (dir string, unlock func(), err error) {
	base, err := os.UserCacheDir()
	if err != nil {
		return "", nil, err
	}
	dir = filepath.Join(base, "knockon", name)
	if err := os.MkdirAll(filepath.Dir(dir), 0o755); err != nil {
		return "", nil, err
	}
	lock, err := os.Create(dir + ".lock")
	if err != nil {
		return "", nil, err
	}
	if err := syscall.Flock(int(lock.Fd()), syscall.LOCK_EX); err != nil {
		return "", nil, errors.Join(fmt.Errorf("lock %s: %w", dir, err), lock.Close())
	}
	// Only under the lock, whose holder may have just cleared the folder.
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return "", nil, errors.Join(err, lock.Close())
	}
	return dir, func() { _ = lock.Close() }, nil
}

// cached returns the named folder of the cache, which fill makes unless it has succeeded before.
func cached(name string, fill func(dir string) error) (string, error) {
	dir, unlock, err := lockCache(name)
	if err != nil {
		return "", err
	}
	defer unlock()

	complete := filepath.Join(dir, ".complete")
	if exists(complete) {
		return dir, nil
	}
	if err := os.RemoveAll(dir); err != nil {
		return "", err
	}
	if err := fill(dir); err != nil {
		return "", err
	}
	return dir, os.WriteFile(complete, nil, 0o644)
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
