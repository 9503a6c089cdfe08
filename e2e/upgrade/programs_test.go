package upgrade

import (
	"cmp"
	"regexp"
	"testing"

	"knockon.dev/knockon/e2e/harness"
)

func TestExportedGoNamesStay(t *testing.T) {
	forEachRelease(t, func(t *testing.T, release harness.Release) {
		if broken, err := release.IncompatibleChanges(t.Context()); err != nil || broken != "" {
			t.Errorf("apidiff (error: %v):\n%s", err, broken)
		}
	})
}

var (
	commandLine = regexp.MustCompile(`(?m)^  ([a-z]+)  +\S`)
	anyFlagLine = regexp.MustCompile(`(?m)^ +-`)
	flagLine    = regexp.MustCompile(`(?m)^ +(?:(-\w), )?(--[-\w]+)( \S+)?  .*?(?:\(default "?([^ ]*?)"?\))?$`)
)

// A flag is what --help says of it.
type flag struct {
	shorthand, standard string
	takesValue          bool
}

func flagsIn(help string) map[string]flag {
	flags := map[string]flag{}
	for _, match := range flagLine.FindAllStringSubmatch(help, -1) {
		flags[match[2]] = flag{shorthand: match[1], takesValue: match[3] != "", standard: match[4]}
	}
	return flags
}

func TestFlagsStay(t *testing.T) {
	forEachRelease(t, func(t *testing.T, release harness.Release) {
		h := harness.New(t)
		// Flags are parsed before the help is printed, so one that is not accepted fails the command.
		help := func(binary string, args ...string) string { return h.Succeeds(h.Run(h.Command(binary, args...))) }
		checked := 0
		for _, match := range commandLine.FindAllStringSubmatch(help(release.Binary, "--help"), -1) {
			command := match[1]
			released := help(release.Binary, command, "--help")
			flags, current := flagsIn(released), flagsIn(help("knockon", command, "--help"))
			if len(flags) != len(anyFlagLine.FindAllString(released, -1)) {
				t.Fatalf("understood only %d flags in:\n%s", len(flags), released)
			}
			args := []string{command, "--help"}
			for name, was := range flags {
				value := cmp.Or(was.standard, "1")
				if args = append(args, name+"="+value); was.shorthand != "" {
					args = append(args, was.shorthand+"="+value)
				}
				// A deprecated flag is accepted, and not listed.
				if is, listed := current[name]; listed && (is.takesValue != was.takesValue || is.standard != was.standard) {
					t.Errorf("knockon %s %s was %+v, and is %+v", command, name, was, is)
				}
			}
			help("knockon", args...)
			checked += len(flags)
		}
		if checked == 0 {
			t.Error("found no flag in the release's help")
		}
	})
}
