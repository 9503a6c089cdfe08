package record

import (
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"knockon.dev/knockon/controller/watch"
	"knockon.dev/knockon/internal/decide"
	"knockon.dev/knockon/internal/wellknown"
)

// failureReminder is how often a failure that lasts is reported again. Events expire after an hour.
const failureReminder = 5 * time.Minute

// A failure is one that got a Warning. Its message is left out, as a webhook's may differ at each retry.
type failure struct {
	reason string
	at     time.Time
}

// reportFailure gives a failed pass a Warning. We write no status on a dependent, so an Event is all that its owner can see.
func (p *Pass) reportFailure() {
	last := p.memory.failure
	isNews := func(err error) bool {
		// An unavailable kind is reported once, by its watch.
		return decide.Lasting(err) && watch.StateOf(err) == "" && (decide.NotReady(err).Reason != last.reason || time.Since(last.at) > failureReminder)
	}
	p.Report = &decide.Report{Object: p.Object, EventsOnly: true, WarnIf: isNews}
	p.Remember(func(o *decide.Outcome) {
		if isNews(o.Problem) {
			p.memory.failure = failure{reason: decide.NotReady(o.Problem).Reason, at: time.Now()}
		}
	})
}

// warnOfSources reports a reference that is invalid or could not be resolved.
func (p *Pass) warnOfSources(d Diff, after *decide.Step) {
	if d.problem != nil {
		p.warnOnce(decide.NotReady(d.problem).Reason, d.problem.Error(), after)
	} else if p.memory.warning != "" {
		p.RememberIfDone(p.Add(nil, decide.Uncontested(after)), func(*unstructured.Unstructured) { p.memory.warning = "" })
	}
}

// warnOnce adds a Warning, unless it was the dependent's last one.
func (p *Pass) warnOnce(reason, message string, after *decide.Step) {
	if p.memory.warning != message {
		p.RememberIfDone(p.warn(reason, message, after), func(*unstructured.Unstructured) { p.memory.warning = message })
	}
}

func (p *Pass) warn(reason, message string, after *decide.Step) *decide.Step {
	p.Add(decide.Log(message, "object", decide.Describe(p.Object), "reason", reason), decide.Uncontested(after))
	return p.Add(decide.Event{Object: p.Object, Warning: true, Reason: reason, Message: message}, decide.Uncontested(after))
}

// Limited reports whether the Limit holds a delivery back. If so it warns, and asks for a pass when the limit allows one.
// The Warning names what was done so often, and the flag.
func (p *Pass) Limited(reason, done, flag string) bool {
	wait := p.keeper.Limit.wait(p.memory.deliveries, p.Now)
	if wait > 0 {
		p.AgainWithin(wait)
		p.warnOnce(reason, fmt.Sprintf("%s as often as %s=%s allows; the last change will still be delivered", done, flag, &p.keeper.Limit), p.createKey)
	}
	return wait > 0
}

// WarnOfUndoneRestart explains a rollout that nobody meant: the restart annotation is gone, but the
// record is not. A replace or an undo, which are meant to roll, takes both.
func (p *Pass) WarnOfUndoneRestart() {
	if b := &p.memory.backup; !b.restartedAt.IsZero() && LastRestart(p.Object).IsZero() && p.holds(b.text) {
		b.restartedAt = time.Time{}
		p.warn("RestartAnnotationRemoved", "Another writer removed "+wellknown.RestartedAtAnnotation+" from the pod template, which rolls the pods "+
			`or undoes a restart in progress. If the manifest's pod template has an "annotations:" key with no value, delete it or write "annotations: {}"`, nil)
	}
}
