package harness

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"
)

func TestAProcessDoesNotOutliveAKilledHarness(t *testing.T) {
	const roleSetting = "KNOCKON_TEST_DOOMED_DIR"
	if dir := os.Getenv(roleSetting); dir != "" {
		// The server holds the pipe through a child of its own.
		server := exec.Command("sh", "-c", "sleep 300 & wait")
		server.ExtraFiles = []*os.File{os.NewFile(3, "pipe")}
		process, err := startProcess(server, dir)
		if err != nil {
			t.Fatal(err)
		}
		fmt.Fprintln(server.ExtraFiles[0], "started")
		<-process.done
		return
	}

	reader, writer, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer reader.Close()
	doomed := exec.CommandContext(t.Context(), os.Args[0], "-test.run", "^"+t.Name()+"$")
	doomed.Env = append(os.Environ(), roleSetting+"="+t.TempDir())
	doomed.ExtraFiles = []*os.File{writer}
	if err := errors.Join(doomed.Start(), writer.Close(), reader.SetReadDeadline(time.Now().Add(DefaultTimeout))); err != nil {
		t.Fatal(err)
	}
	if _, err := bufio.NewReader(reader).ReadString('\n'); err != nil {
		t.Fatalf("the server did not start: %v", err)
	}

	if err := doomed.Process.Kill(); err != nil {
		t.Fatal(err)
	}
	_ = doomed.Wait()
	if _, err := io.ReadAll(reader); err != nil {
		t.Errorf("a process still holds the pipe: %v", err)
	}
}

func TestAwaitReportsAnEarlyExitWithItsOutput(t *testing.T) {
	process, err := startProcess(exec.Command("sh", "-c", "echo bad flag; exit 2"), t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	err = process.await(t.Context(), DefaultTimeout, func() error { return errors.New("not ready") })
	if err == nil || !strings.Contains(err.Error(), "exit status 2\nbad flag") {
		t.Errorf("got %v, want the exit status and the output", err)
	}
}

func TestARaceReportFailsACommand(t *testing.T) {
	_, err := Run(exec.Command("sh", "-c", `printf 'WARNING: DATA %s\nWrite at 0x1\n' RACE >&2`))
	if err == nil || !strings.Contains(err.Error(), "Write at 0x1") {
		t.Errorf("got %v, want the report", err)
	}
}
