// Package operator drives the furrow binary in a lab as a person or a script would: through its
// command line and its JSON, and with the real kubectl, helm and talosctl.
package operator

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/furrow-dev/furrow/e2e/internal/labtest"
)

// Patience bounds every wait for something that must come. It is generous, since machines differ.
const Patience = 6 * time.Minute

// Cluster is a cluster file on the lab's workstation, and the cluster that it describes.
type Cluster struct {
	// ExtraPatience lengthens the wait for the end of `furrow up`.
	ExtraPatience time.Duration

	Lab  *labtest.Lab
	Name string
	File string
	// StateDir, if set, is passed to every furrow command.
	StateDir string

	t testing.TB
}

// New copies a cluster file to the workstation. Each setting, "dotted.key: YAML value", changes the copy.
// Butler's platform, which doubles the pods of a lab, is left out.
func New(t testing.TB, lab *labtest.Lab, path string, settings ...string) *Cluster {
	t.Helper()
	return NewAsWritten(t, lab, path, append([]string{"addons.platform.type: none"}, settings...)...)
}

// NewAsWritten is New with no change but the settings.
func NewAsWritten(t testing.TB, lab *labtest.Lab, path string, settings ...string) *Cluster {
	t.Helper()
	contents, name := Edited(t, path, settings...)
	c := &Cluster{Lab: lab.For(t), Name: name, t: t}
	c.File = filepath.Join(lab.Home(), c.Name+".yaml")
	c.write(c.File, string(contents))
	return c
}

// For returns the same cluster for a subtest.
func (c *Cluster) For(t testing.TB) *Cluster {
	return &Cluster{Lab: c.Lab.For(t), Name: c.Name, File: c.File, StateDir: c.StateDir, t: t}
}

// Edit changes the cluster file.
func (c *Cluster) Edit(settings ...string) {
	c.t.Helper()
	contents, _ := Edited(c.t, c.File, settings...)
	c.write(c.File, string(contents))
}

func (c *Cluster) write(path, contents string) {
	c.t.Helper()
	if err := os.WriteFile(path, []byte(contents), 0o600); err != nil {
		c.t.Fatal(err)
	}
}

// ControlPlane names a control plane.
func (c *Cluster) ControlPlane(i int) string { return fmt.Sprintf("%s-cp-%d", c.Name, i) }

// Worker names a worker.
func (c *Cluster) Worker(i int) string { return fmt.Sprintf("%s-worker-%d", c.Name, i) }

// Start starts a furrow command on the workstation.
func (c *Cluster) Start(args ...string) *labtest.Process {
	c.t.Helper()
	if c.StateDir != "" {
		args = append(args, "--state-dir", c.StateDir)
	}
	return c.Lab.Start(labtest.Workstation, append([]string{"furrow"}, args...)...)
}

// Furrow runs a furrow command, which must end with the exit code.
func (c *Cluster) Furrow(exitCode int, args ...string) labtest.Result {
	c.t.Helper()
	result := c.Start(args...).Wait()
	if result.ExitCode != exitCode {
		c.t.Fatalf("furrow %v: exit code %d, want %d\n%s%s", args, result.ExitCode, exitCode, result.Stderr, result.Stdout)
	}
	return result
}

// Report runs a furrow command with -o json, which must end with the exit code.
func (c *Cluster) Report(exitCode int, args ...string) Report {
	c.t.Helper()
	return c.decode(c.Furrow(exitCode, append(args, "-o", "json")...))
}

func (c *Cluster) decode(result labtest.Result) (report Report) {
	c.t.Helper()
	if err := json.Unmarshal([]byte(result.Stdout), &report); err != nil {
		c.t.Fatalf("standard output is not one JSON object: %v\n%s%s", err, result.Stderr, result.Stdout)
	}
	return report
}

// Status runs `furrow status`, whose exit code must agree with its findings.
func (c *Cluster) Status() Report {
	c.t.Helper()
	result := c.Start("status", c.Name, "-o", "json").Wait()
	report := c.decode(result)
	if want := map[bool]int{true: 4, false: 0}[len(report.Blockers()) > 0]; result.ExitCode != want {
		c.t.Fatalf("furrow status: exit code %d, want %d\n%s", result.ExitCode, want, result.Stdout)
	}
	return report
}

// Kubectl runs kubectl through the cluster's endpoint. It must succeed.
func (c *Cluster) Kubectl(args ...string) string {
	c.t.Helper()
	return c.tool("kubectl", "kubeconfig", args)
}

// Helm runs helm through the cluster's endpoint. It must succeed.
func (c *Cluster) Helm(args ...string) string {
	c.t.Helper()
	return c.tool("helm", "kubeconfig", args)
}

// Talosctl runs talosctl, by default on the first control plane. It must succeed.
func (c *Cluster) Talosctl(args ...string) string {
	c.t.Helper()
	return c.tool("talosctl", "talosconfig", args)
}

// Credentials saves the "kubeconfig" or "talosconfig" that furrow prints, once, and returns its path.
func (c *Cluster) Credentials(kind string) string {
	c.t.Helper()
	path := strings.TrimSuffix(c.File, "yaml") + kind
	if _, err := os.Stat(path); err != nil {
		c.write(path, c.Furrow(0, kind, c.Name).Stdout)
	}
	return path
}

func (c *Cluster) tool(program, credentials string, args []string) string {
	c.t.Helper()
	return c.Lab.MustRun(labtest.Workstation, append([]string{program, "--" + credentials, c.Credentials(credentials)}, args...)...)
}
