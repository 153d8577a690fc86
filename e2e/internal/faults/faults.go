// Package faults names the conditions that a lab can be put in, and holds which are in force. A fault
// changes a condition; the stand-in that owns the condition watches for it, and the symptoms follow.
package faults

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

const pollInterval = 100 * time.Millisecond

// Name identifies a kind of fault.
type Name string

// Kind describes a fault for `furrow-lab fault list`.
type Kind struct {
	Name Name
	// Target says what may follow "=": such as "VM" or "ADDRESS". It is empty when nothing may.
	Target      string
	Description string
}

// Kinds lists every fault that the lab knows.
func Kinds() []Kind {
	return slices.Concat(networkKinds(), harvesterKinds(), nodeKinds(), upstreamKinds())
}

// Fault is one fault in force, written NAME or NAME=TARGET.
type Fault struct {
	Name   Name
	Target string
}

func (f Fault) String() string {
	if f.Target == "" {
		return string(f.Name)
	}
	return string(f.Name) + "=" + f.Target
}

// Parse reads NAME or NAME=TARGET, and refuses what the lab does not know.
func Parse(text string) (Fault, error) {
	fault := split(text)
	kinds := Kinds()
	i := slices.IndexFunc(kinds, func(k Kind) bool { return k.Name == fault.Name })
	switch {
	case i < 0:
		return Fault{}, fmt.Errorf("unknown fault %q: `furrow-lab fault list` shows the known ones", fault.Name)
	case fault.Target != "" && kinds[i].Target == "":
		return Fault{}, fmt.Errorf("fault %s takes no target: leave out \"=%s\"", fault.Name, fault.Target)
	}
	return fault, nil
}

func split(text string) Fault {
	name, target, _ := strings.Cut(text, "=")
	return Fault{Name: Name(name), Target: target}
}

// Set is the faults in force at one moment.
type Set []Fault

// Has reports whether the fault is in force for target. A fault without a target covers every target.
func (s Set) Has(name Name, target string) bool {
	return slices.ContainsFunc(s, func(f Fault) bool {
		return f.Name == name && (f.Target == "" || f.Target == target)
	})
}

// Targets returns the target of each fault of that name.
func (s Set) Targets(name Name) []string {
	var targets []string
	for _, f := range s {
		if f.Name == name {
			targets = append(targets, f.Target)
		}
	}
	return targets
}

// Board holds one lab's faults, a file each, so that every process in the lab can read them.
type Board struct{ dir string }

// NewBoard returns the board of the lab in labDir.
func NewBoard(labDir string) Board { return Board{dir: filepath.Join(labDir, "faults")} }

// Add puts a fault in force.
func (b Board) Add(f Fault) error {
	if err := os.MkdirAll(b.dir, 0o700); err != nil {
		return fmt.Errorf("add fault %s: %w", f, err)
	}
	if err := os.WriteFile(b.path(f), nil, 0o600); err != nil {
		return fmt.Errorf("add fault %s: %w", f, err)
	}
	return nil
}

// Clear lifts a fault. Without a target it lifts every fault of that name.
func (b Board) Clear(f Fault) error {
	for _, active := range b.Active() {
		if active.Name != f.Name || (f.Target != "" && active.Target != f.Target) {
			continue
		}
		if err := os.Remove(b.path(active)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return fmt.Errorf("clear fault %s: %w", active, err)
		}
	}
	return nil
}

// Active returns the faults in force, in a stable order.
func (b Board) Active() Set {
	entries, _ := os.ReadDir(b.dir) // a lab that never had a fault has no directory
	var set Set
	for _, entry := range entries {
		if text, err := url.PathUnescape(entry.Name()); err == nil {
			set = append(set, split(text))
		}
	}
	return set
}

// Watch calls changed with the faults in force, at once and after each change, until ctx ends.
func (b Board) Watch(ctx context.Context, changed func(Set)) {
	last := b.Active()
	changed(last)
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(pollInterval):
		}
		if now := b.Active(); !slices.Equal(now, last) {
			last = now
			changed(now)
		}
	}
}

func (b Board) path(f Fault) string { return filepath.Join(b.dir, url.PathEscape(f.String())) }
