package system

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"
)

// The logs that are no service's own.
const (
	ControllerLog = "controller-runtime"
	ConsoleLog    = "console"
)

// Logs holds a file for each service. Those of the boot before end in .previous.
type Logs struct {
	dir   string
	mu    sync.Mutex
	files map[string]*os.File
}

func openLogs(dir string) (*Logs, error) {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return nil, fmt.Errorf("open logs: %w", err)
	}
	old, _ := filepath.Glob(filepath.Join(dir, "*.log")) // the pattern is well formed
	for _, name := range old {
		if err := os.Rename(name, strings.TrimSuffix(name, ".log")+".previous"); err != nil {
			return nil, fmt.Errorf("open logs: %w", err)
		}
	}
	logs := &Logs{dir: dir, files: map[string]*os.File{}}
	logs.File(ControllerLog)
	logs.File(ConsoleLog)
	return logs, nil
}

// File returns the log of that name for appending, or standard error if it cannot be made.
func (l *Logs) File(id string) *os.File {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.files[id] == nil {
		file, err := os.OpenFile(filepath.Join(l.dir, id+".log"), os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o600)
		if err != nil {
			fmt.Fprintln(os.Stderr, err)
			return os.Stderr
		}
		l.files[id] = file
	}
	return l.files[id]
}

// Path returns where a log is, if it exists.
func (l *Logs) Path(id string) (string, bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return filepath.Join(l.dir, id+".log"), l.files[id] != nil
}

// Printf writes to machined's log and to the console.
func (l *Logs) Printf(format string, args ...any) {
	message := fmt.Sprintf(format, args...)
	fmt.Fprintf(l.File("machined"), "%s %s\n", time.Now().UTC().Format("2006/01/02 15:04:05.000000"), message)
	l.console(message)
}

// Error writes a controller's error as Talos's controller runtime lays it out.
func (l *Logs) Error(controller, message string, err error) {
	line := fmt.Sprintf(`%s {"component": "controller-runtime", "controller": %q, "error": %q}`, message, controller, err.Error())
	fmt.Fprintf(l.File(ControllerLog), "%s ERROR %s\n", time.Now().UTC().Format("2006-01-02T15:04:05.000Z"), line)
	l.console(line)
}

// Report logs that a controller failed, if it did.
func (l *Logs) Report(controller string, err error) {
	if err != nil {
		l.Error(controller, "controller failed", err)
	}
}

func (l *Logs) console(message string) {
	fmt.Fprintf(l.File(ConsoleLog), "user: warning: [%s]: [talos] %s\n", time.Now().UTC().Format(time.RFC3339Nano), message)
}
