package harness

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// Process is a background program whose output goes to a file.
type Process struct {
	cmd     *exec.Cmd
	logPath string
	done    chan struct{}
	exitErr error // set before done is closed
}

// startProcess starts cmd in a process group of its own, which cannot outlive this program.
func startProcess(cmd *exec.Cmd, logDir string) (*Process, error) {
	log, err := os.CreateTemp(logDir, filepath.Base(cmd.Path)+"-*.log")
	if err != nil {
		return nil, err
	}
	defer log.Close()

	cmd.Stdout, cmd.Stderr = log, log
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	p := &Process{cmd: cmd, logPath: log.Name(), done: make(chan struct{})}
	release, err := ifAbandoned("sh", "-c", `kill -KILL "-$0"`, strconv.Itoa(p.PID()))
	if err != nil {
		return nil, errors.Join(err, cmd.Process.Kill(), cmd.Wait())
	}
	go func() {
		p.exitErr = cmd.Wait()
		_ = syscall.Kill(-p.PID(), syscall.SIGKILL) // its children, if any are left
		release()
		close(p.done)
	}()
	return p, nil
}

// ifAbandoned has the command run if this program ends, in any way, before calling release.
// A shell waits on a pipe that only we hold, so not even SIGKILL can get past it.
func ifAbandoned(command ...string) (release func(), err error) {
	guard := exec.Command("sh", append([]string{"-c", `read -r released || exec "$@"`, "guard"}, command...)...)
	guard.SysProcAttr = &syscall.SysProcAttr{Setpgid: true} // out of reach of Ctrl-C
	pipe, err := guard.StdinPipe()
	if err != nil {
		return nil, err
	}
	if err := guard.Start(); err != nil {
		return nil, err
	}
	return func() {
		_, _ = fmt.Fprintln(pipe)
		_ = guard.Wait()
	}, nil
}

// PID returns the process ID.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Running reports whether the process has not yet exited.
func (p *Process) Running() bool {
	select {
	case <-p.done:
		return false
	default:
		return true
	}
}

// Wait waits for the process to exit and returns its exit code, or -1 if a signal ended it.
func (p *Process) Wait(ctx context.Context) (int, error) {
	select {
	case <-p.done:
		return p.cmd.ProcessState.ExitCode(), nil
	case <-ctx.Done():
		return 0, fmt.Errorf("%s is still running: %w", p.name(), context.Cause(ctx))
	}
}

// Signal sends a signal to the process and its children, unless it has exited.
func (p *Process) Signal(signal syscall.Signal) {
	if p.Running() {
		_ = syscall.Kill(-p.PID(), signal) // fails only if it has exited since
	}
}

// Stop sends SIGTERM and returns an error unless the process then exits with status 0.
func (p *Process) Stop() error {
	p.Signal(syscall.SIGTERM)
	select {
	case <-p.done:
	case <-time.After(DefaultTimeout):
		p.Signal(syscall.SIGQUIT) // a Go program answers with its stacks
		select {
		case <-p.done:
		case <-time.After(5 * time.Second):
			p.Kill()
		}
		return fmt.Errorf("%s ignored SIGTERM for %s", p.name(), DefaultTimeout)
	}
	if p.exitErr != nil {
		return fmt.Errorf("%s: %w", p.name(), p.exitErr)
	}
	return nil
}

// Kill sends SIGKILL and waits until the process is gone.
func (p *Process) Kill() {
	p.Signal(syscall.SIGKILL)
	<-p.done
}

// LogPath returns the file that receives the process's stdout and stderr.
func (p *Process) LogPath() string { return p.logPath }

// Logs returns all that the process has printed.
func (p *Process) Logs() string {
	data, err := os.ReadFile(p.logPath)
	if err != nil {
		return err.Error()
	}
	return string(data)
}

// PeakRSS returns the most memory, in bytes, that the running process has held. It needs Linux.
func (p *Process) PeakRSS() (int64, error) {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.PID()))
	if err != nil {
		return 0, err
	}
	_, rest, _ := strings.Cut(string(status), "VmHWM:")
	var kib int64
	if _, err := fmt.Sscan(rest, &kib); err != nil {
		return 0, fmt.Errorf("read the peak memory of %s: %w", p.name(), err)
	}
	return kib << 10, nil
}

// await polls check, and gives up at once if the process exits.
func (p *Process) await(ctx context.Context, timeout time.Duration, check func() error) error {
	err := Poll(ctx, timeout, func() error {
		if !p.Running() {
			return hopeless{fmt.Errorf("ended with %s", p.cmd.ProcessState)}
		}
		return check()
	})
	if err != nil {
		return fmt.Errorf("%s: %w\n%s", p.name(), err, tail(p.Logs(), 15))
	}
	return nil
}

func (p *Process) name() string { return filepath.Base(p.cmd.Path) }

func tail(text string, n int) string {
	lines := strings.Split(strings.TrimRight(text, "\n"), "\n")
	return strings.Join(lines[max(0, len(lines)-n):], "\n")
}
