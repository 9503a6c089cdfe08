package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/dynamic"

	"knockon.dev/knockon/internal/installed"
	"knockon.dev/knockon/internal/style"
	"knockon.dev/knockon/manifests"
	"knockon.dev/knockon/schema/watches"
)

var (
	// localFlags say how this process connects and logs. They are never taken from an install.
	localFlags = []string{"kubeconfig", "context", "kube-api-qps", "log-level", "log-format"}
	// choosingFlags pick one of several installs.
	choosingFlags = []string{"name", "state-namespace"}
)

const installedHelp = "Given none of the operator's flags, it uses those of the install in the cluster."

// withInstalledConfig is withConfig for a command that speaks for the operator in the
// cluster. Unless the user describes that operator with flags, work gets the operator's own.
func withInstalledConfig(cmd *cobra.Command, work func(cmd *cobra.Command, args []string, c *config) error) *cobra.Command {
	return withConfig(cmd, func(cmd *cobra.Command, args []string, c *config) error {
		// Without a cluster, work has the better error.
		if clients, err := c.connect(); err == nil && !c.flags.describeOperator() {
			search := installSearch{client: clients.Dynamic, given: c.flags, stderr: cmd.ErrOrStderr()}
			found, err := search.config(cmd.Context())
			if err != nil {
				return err
			}
			c = cmp.Or(found, c)
		}
		return work(cmd, args, c)
	})
}

func newFlags() *flags {
	set := pflag.NewFlagSet("run", pflag.ContinueOnError)
	set.SetOutput(io.Discard)
	return addFlags(set)
}

// describeOperator reports whether a flag was given that says what the operator does.
func (f *flags) describeOperator() (given bool) {
	newFlags().set.VisitAll(func(flag *pflag.Flag) {
		given = given || f.set.Changed(flag.Name) && !slices.Contains(localFlags, flag.Name) && !slices.Contains(choosingFlags, flag.Name)
	})
	return given
}

// An install is an operator in the cluster, with its arguments parsed.
type install struct {
	installed.Operator
	flags *flags
	// unknownFlag is set if the operator has a flag that this version lacks.
	unknownFlag error
}

func parseInstall(operator installed.Operator) (install, error) {
	in := install{Operator: operator, flags: newFlags()}
	err := in.flags.set.Parse(operator.Args)
	if _, unknown := errors.AsType[*pflag.NotExistError](err); unknown {
		in.flags, in.unknownFlag = newFlags(), err
		in.flags.set.ParseErrorsAllowlist.UnknownFlags = true
		err = in.flags.set.Parse(operator.Args)
	}
	// These two defaults come from the operator's environment, not from the user's.
	if !in.flags.set.Changed("state-namespace") {
		in.flags.stateNamespace = cmp.Or(operator.Env["POD_NAMESPACE"], manifests.DefaultNamespace)
	}
	if err == nil && !in.flags.set.Changed("namespaces") && !operator.MayHide("WATCH_NAMESPACE") {
		err = in.flags.set.Set("namespaces", operator.Env["WATCH_NAMESPACE"])
	}
	return in, err
}

// An installSearch finds the install that the user means, and tells them what it found.
type installSearch struct {
	client dynamic.Interface
	given  *flags
	stderr io.Writer
}

func (s installSearch) sayf(format string, args ...any) {
	fmt.Fprintln(s.stderr, style.Line(fmt.Sprintf(format, args...)))
}

// config returns the install's config, or nil if there is none to be seen.
func (s installSearch) config(ctx context.Context) (*config, error) {
	operators, err := installed.List(ctx, s.client, "")
	confined := apierrors.IsForbidden(err)
	if confined {
		operators, err = installed.List(ctx, s.client, s.given.stateNamespace)
	}
	if err != nil && !apierrors.IsForbidden(err) {
		return nil, fmt.Errorf("looking for the install: %w", err)
	}
	switch candidates := s.candidates(operators); {
	case len(candidates) > 0:
		in, err := s.choose(candidates)
		if err != nil {
			return nil, err
		}
		return s.load(ctx, in)
	case confined:
		s.sayf("Warning: using the default flags, as you may not list Deployments to find the install; give the flags that the operator runs with")
	default:
		s.sayf("Using the default flags: no install was found in the cluster")
	}
	return nil, nil
}

// candidates returns the installs that have the name and state namespace which the user gave, if any.
// It goes by the Deployment's own namespace, which its arguments cannot feign.
func (s installSearch) candidates(operators []installed.Operator) []install {
	var candidates []install
	for _, operator := range operators {
		switch in, err := parseInstall(operator); {
		case err != nil:
			s.sayf("Warning: ignoring %s: %v", operator, err)
		case s.given.set.Changed("name") && in.flags.name != s.given.name:
		case s.given.set.Changed("state-namespace") && in.Namespace != s.given.stateNamespace:
		default:
			candidates = append(candidates, in)
		}
	}
	return candidates
}

// choose returns the only install, or else the one with the default name and namespace.
func (s installSearch) choose(candidates []install) (install, error) {
	if len(candidates) == 1 {
		return candidates[0], nil
	}
	var usual []install
	var all []string
	for _, in := range candidates {
		all = append(all, fmt.Sprintf("%s (--name=%s --state-namespace=%s)", in.Operator, in.flags.name, in.Namespace))
		if in.flags.name == s.given.name && in.Namespace == s.given.stateNamespace {
			usual = append(usual, in)
		}
	}
	several := fmt.Sprintf("the cluster has %d installs; choose one with its flags: %s", len(all), style.Line(style.Fold(all, 10)))
	if len(usual) != 1 {
		return install{}, usageError{errors.New(several)}
	}
	s.sayf("Warning: %s", several)
	return usual[0], nil
}

func (s installSearch) load(ctx context.Context, in install) (*config, error) {
	s.sayf("Using the flags of %s: %s", in.Operator, cmp.Or(strings.Join(in.Args, " "), "none"))
	if in.unknownFlag != nil {
		s.sayf("Warning: the answer may be wrong, as the install is of another version: %v", in.unknownFlag)
	}
	if !in.flags.set.Changed("namespaces") {
		s.sayf("Warning: the install may get WATCH_NAMESPACE from another object; if so, give the flags that it runs with")
	}
	for _, name := range localFlags {
		if err := in.flags.set.Set(name, s.given.set.Lookup(name).Value.String()); err != nil {
			return nil, err
		}
	}
	c, err := s.check(ctx, in)
	if err != nil {
		return nil, fmt.Errorf("cannot use the flags of %s; give those that the operator runs with: %s", in.Operator, style.Line(err.Error()))
	}
	return c, nil
}

// check checks the install's flags, with a copy of its watches file and templates.
func (s installSearch) check(ctx context.Context, in install) (*config, error) {
	if in.flags.configPath == "" {
		return in.flags.check(s.stderr)
	}
	withoutFile := func(cause error) (*config, error) {
		s.sayf("Warning: the answer leaves out the install's watches file: %v", cause)
		in.flags.configPath = ""
		return in.flags.check(s.stderr)
	}
	dir, err := os.MkdirTemp("", "knockon-")
	if err != nil {
		return withoutFile(err)
	}
	defer func() { _ = os.RemoveAll(dir) }()
	root, err := filepath.EvalSymlinks(dir)
	if err != nil {
		return nil, err
	}
	copied, err := in.CopyFiles(ctx, s.client, root, in.flags.configPath)
	if err != nil {
		return withoutFile(err)
	}

	// Before any template is opened: whoever wrote the install must not get to name the user's own files.
	data, err := os.ReadFile(copied)
	if err != nil {
		return withoutFile(err)
	}
	for _, path := range watches.TemplatePaths(data) {
		if within, _ := filepath.Rel(root, filepath.Join(filepath.Dir(copied), path)); filepath.IsAbs(path) || !filepath.IsLocal(within) {
			return nil, fmt.Errorf("its watches file names %s, which is no relative path into its ConfigMaps", path)
		}
	}

	// From the file's own folder, messages name a template as the watches file does, and not by its copy.
	previous, err := os.Getwd()
	if err == nil {
		err = os.Chdir(filepath.Dir(copied))
	}
	if err != nil {
		return nil, err
	}
	in.flags.configPath = filepath.Base(copied)
	c, err := in.flags.check(s.stderr)
	if err := errors.Join(err, os.Chdir(previous)); err != nil {
		return nil, err
	}
	return c, nil
}
