//go:build linux

package lab

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/furrow-dev/furrow/e2e/internal/programs"
	"github.com/furrow-dev/furrow/e2e/internal/sandbox"
)

const stateFile = "lab.json"

// state is what Up found out, for the processes that come after it.
type state struct {
	Options
	Cgroup   sandbox.Cgroup `json:"cgroup"`
	Programs programs.Set   `json:"programs"`
	BinDir   string         `json:"binDir"`
	ToolsDir string         `json:"toolsDir"`
}

var errNoLab = errors.New("holds no lab")

func loadState(dir string) (state, error) {
	var s state
	data, err := os.ReadFile(filepath.Join(dir, stateFile))
	if errors.Is(err, fs.ErrNotExist) {
		return s, fmt.Errorf("%s %w: start one with `furrow-lab up --dir %[1]s`", dir, errNoLab)
	}
	if err == nil {
		err = json.Unmarshal(data, &s)
	}
	if err != nil {
		return s, fmt.Errorf("read the lab in %s: %w", dir, err)
	}
	return s, nil
}

func (s state) save() error {
	data, err := json.MarshalIndent(s, "", "  ")
	if err == nil {
		err = os.WriteFile(s.path(stateFile), data, 0o600)
	}
	if err != nil {
		return fmt.Errorf("save the lab's state: %w", err)
	}
	return nil
}

func (s state) path(elements ...string) string {
	return filepath.Join(append([]string{s.Dir}, elements...)...)
}

// runDir holds all that goes away with the lab, disks included.
func (s state) runDir() string { return s.path("run") }
func (s state) logDir() string { return s.path("logs") }
func (s state) home() string   { return s.path("home") }
func (s state) caFile() string { return s.path("ca.crt") }
