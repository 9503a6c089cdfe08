package manifests

import (
	"cmp"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

// command is the container's arguments, and what they mean for its pod.
type command struct {
	Args        []string
	LeaderElect bool
	// A port is 0 where nothing outside the pod could reach it.
	MetricsPort, ProbePort int
}

func newCommand(flags []string, config *configMap) (command, error) {
	c := command{Args: slices.Concat([]string{"run"}, flags)}
	if config != nil {
		c.Args = append(c.Args, "--config="+config.WatchesFile)
	}

	var err error
	if c.LeaderElect, err = c.enable("--leader-elect"); err != nil {
		return c, err
	}
	if c.MetricsPort, err = c.listen("--metrics-bind-address", ":8080"); err != nil {
		return c, err
	}
	if c.ProbePort, err = c.listen("--health-probe-bind-address", ":8081"); err != nil {
		return c, err
	}

	for i, arg := range c.Args {
		if !utf8.ValidString(arg) {
			return c, fmt.Errorf("argument %q is not valid UTF-8", arg)
		}
		// The kubelet expands $(NAME) and $$ in arguments.
		if strings.Contains(arg, "$(") || strings.Contains(arg, "$$") {
			c.Args[i] = strings.ReplaceAll(arg, "$", "$$")
		}
	}
	return c, nil
}

// enable adds a boolean flag unless it is set, and returns its value.
func (c *command) enable(flag string) (bool, error) {
	for _, arg := range slices.Backward(c.Args) {
		if name, value, _ := strings.Cut(arg, "="); name == flag {
			on, err := strconv.ParseBool(cmp.Or(value, "true"))
			if err != nil {
				return false, fmt.Errorf("%s: %q is neither true nor false", flag, value)
			}
			return on, nil
		}
	}
	c.Args = append(c.Args, flag)
	return true, nil
}

// listen adds an address flag unless it is set, and returns the port that
// others can reach it on.
func (c *command) listen(flag, fallback string) (int, error) {
	address, set := c.value(flag)
	if !set {
		address = fallback
		c.Args = append(c.Args, flag+"="+address)
	}
	if address == "0" {
		return 0, nil
	}
	host, digits, splitErr := net.SplitHostPort(address)
	port, err := strconv.ParseUint(digits, 10, 16)
	if splitErr != nil || err != nil {
		return 0, fmt.Errorf("%s: %q is neither 0 nor an address such as %s", flag, address, fallback)
	}
	if host == "localhost" || net.ParseIP(host).IsLoopback() {
		return 0, nil
	}
	return int(port), nil
}

// value finds the last value of a flag, written as one argument or as two.
func (c *command) value(flag string) (value string, set bool) {
	for i, arg := range slices.Backward(c.Args) {
		if value, ok := strings.CutPrefix(arg, flag+"="); ok {
			return value, true
		}
		if arg == flag && i+1 < len(c.Args) {
			return c.Args[i+1], true
		}
	}
	return "", false
}
