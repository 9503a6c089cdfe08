package cli

import (
	"io"
	"os"
	"regexp"
	"sync"

	"github.com/go-logr/logr"
	"github.com/go-logr/zapr"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
	"golang.org/x/term"
)

func newLogger(check *checker, out io.Writer, levelName, format string) logr.Logger {
	// Nothing below debug is offered: further down, client-go logs the bodies of Secrets.
	level, known := map[string]zapcore.Level{"debug": zap.DebugLevel, "info": zap.InfoLevel, "warn": zap.WarnLevel, "error": zap.ErrorLevel}[levelName]
	check.require(known, "log-level", "%q: want debug, info, warn or error", levelName)
	check.require(format == "" || format == "console" || format == "json", "log-format", "%q: want console or json", format)

	style := zap.NewProductionEncoderConfig()
	style.EncodeTime = zapcore.ISO8601TimeEncoder
	encoder := zapcore.NewJSONEncoder(style)
	if format == "console" || format == "" && isTerminal(out) {
		style.EncodeTime, style.EncodeLevel = zapcore.TimeEncoderOfLayout("15:04:05.000"), zapcore.CapitalLevelEncoder
		encoder = zapcore.NewConsoleEncoder(style)
	}
	return zapr.NewLogger(zap.New(zapcore.NewCore(encoder, zapcore.Lock(zapcore.AddSync(out)), level)))
}

func isTerminal(out io.Writer) bool {
	file, ok := out.(*os.File)
	return ok && term.IsTerminal(int(file.Fd())) //nolint:gosec // A file descriptor fits an int.
}

// onceWarner logs the server's warnings that an API is deprecated, each once.
// Other warnings are about one object, and may quote its values.
type onceWarner struct {
	log  logr.Logger
	seen sync.Map
}

func (w *onceWarner) HandleWarningHeader(_ int, _, text string) {
	if !apiDeprecation.MatchString(text) {
		return
	}
	if _, seen := w.seen.LoadOrStore(text, true); !seen {
		w.log.Info("The API server warns", "warning", text)
	}
}

var apiDeprecation = regexp.MustCompile(`^\S+ \w+ is deprecated`)
