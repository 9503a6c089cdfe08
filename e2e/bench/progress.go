package main

import (
	"context"
	"fmt"
	"os"
	"strings"
	"sync"
	"time"

	"golang.org/x/term"
)

// stallTimeout is how long a count may stand still before a wait gives up.
const stallTimeout = 5 * time.Minute

// progress shows what is going on: as one live line on a terminal, else as a line for each step.
type progress struct {
	out     *os.File
	live    bool
	started time.Time

	mu           sync.Mutex
	title, doing string
	drawn        time.Time
}

func newProgress(out *os.File) *progress {
	return &progress{out: out, live: term.IsTerminal(int(out.Fd())), started: time.Now()}
}

func (p *progress) begin(title string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.title = title
}

func (p *progress) step(format string, args ...any) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.doing = fmt.Sprintf(format, args...)
	p.draw("")
}

func (p *progress) count(done, total int) {
	const width = 16
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.live && time.Since(p.drawn) > 200*time.Millisecond {
		filled := width * done / total
		p.draw(fmt.Sprintf(" [%s%s] %d%%", strings.Repeat("#", filled), strings.Repeat("-", width-filled), 100*done/total))
	}
}

// await shows a count of something, which it takes at every interval, until that has reached total.
func (p *progress) await(ctx context.Context, interval time.Duration, what string, total int, take func() (int, error)) error {
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	for last, moved := 0, time.Now(); ; {
		done, err := take()
		switch {
		case err != nil || done >= total:
			return err
		case done > last:
			last, moved = done, time.Now()
		case time.Since(moved) > stallTimeout:
			return fmt.Errorf("%s: stuck at %d of %d", what, done, total)
		}
		p.count(done, total)
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-ticker.C:
		}
	}
}

func (p *progress) draw(bar string) {
	p.drawn = time.Now()
	line := fmt.Sprintf("%s %s: %s%s", time.Since(p.started).Round(time.Second), p.title, p.doing, bar)
	if !p.live {
		fmt.Fprintln(p.out, line)
		return
	}
	if columns, _, err := term.GetSize(int(p.out.Fd())); err == nil && columns > 1 {
		line = line[:min(len(line), columns-1)]
	}
	fmt.Fprint(p.out, "\r\x1b[K", line)
}

func (p *progress) clear() {
	if p.live {
		fmt.Fprint(p.out, "\r\x1b[K")
	}
}
