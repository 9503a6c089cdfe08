package watches

import (
	"path/filepath"
	"strings"
)

// A Key is a key of an entry that an action claims.
type Key struct {
	Name string
	// Setting marks a key that only tunes its action, so an entry needs some other key too.
	Setting bool
	// Read checks the key's JSON value, and returns what [Entry.Value] is to give: nil if the value turns the action off.
	// The entry has its kind and dependencies by then. Dir is the file's folder. An error gets the file, line and key in front.
	Read func(entry *Entry, value any, dir string) (any, error)

	// load takes the place of Read for the keys that fill in fields of Entry.
	load func(*entryLoader) error
}

// The keys that [Load] knows.
var (
	TemplatesKey = Key{Name: "templates", load: (*entryLoader).loadTemplates}
	StatusKey    = Key{Name: "status", load: (*entryLoader).loadStatus, Setting: true}
	TouchKey     = Key{Name: "touch", load: (*entryLoader).loadTouch}
	RestartKey   = Key{Name: "restart", load: (*entryLoader).loadRestart}
)

func (l *entryLoader) loadActions() error {
	var actions []string
	acts := false
	for _, key := range l.keys {
		if err := l.loadAction(key); err != nil {
			return err
		}
		if !key.Setting {
			actions, acts = append(actions, key.Name), acts || l.Value(key.Name) != nil
		}
	}
	if acts || l.Renders || l.Touch != nil || len(l.Restart) > 0 {
		return nil
	}
	choice := strings.Join(actions, ", ")
	if i := strings.LastIndex(choice, ", "); i >= 0 {
		choice = choice[:i] + " or" + choice[i+1:]
	}
	return l.node.Errorf("the entry does nothing; give it %s", choice)
}

func (l *entryLoader) loadAction(key Key) (err error) {
	if key.load != nil {
		return key.load(l)
	}
	n := l.node.Get(key.Name)
	if n.IsNull() {
		return nil
	}
	if l.values == nil {
		l.values = map[string]any{}
	}
	if l.values[key.Name], err = key.Read(l.Entry, n.Value(), filepath.Dir(n.File)); err != nil {
		return n.Errorf("%s: %w", key.Name, err)
	}
	return nil
}
