// Package programs finds the real programs that a lab runs.
package programs

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Set is where a lab's programs are.
type Set struct {
	// Paths maps a program's name to its absolute path. The older Kubernetes, if installed, is under VERSION/NAME.
	Paths map[string]string `json:"paths"`
	// CNIDir holds the ptp, host-local and loopback plugins.
	CNIDir string `json:"cniDir"`
}

// ToolsDir is where `make tools` puts programs. It is empty when the caller has no home.
func ToolsDir() string {
	cache := os.Getenv("XDG_CACHE_HOME")
	if cache == "" {
		home, err := os.UserHomeDir()
		if err != nil {
			return ""
		}
		cache = filepath.Join(home, ".cache")
	}
	return filepath.Join(cache, "furrow", "tools", "bin")
}

// Find returns the path of one program: from the tools directory, PATH or /usr/sbin, in that order.
func Find(name string) (string, error) {
	path, ok := In(slices.Concat([]string{ToolsDir()}, filepath.SplitList(os.Getenv("PATH")), []string{"/usr/sbin"}), name)
	if !ok {
		return "", missing(name)
	}
	return path, nil
}

// In returns the first executable of that name in dirs. Relative directories are passed over.
func In(dirs []string, name string) (string, bool) {
	for _, dir := range dirs {
		path := filepath.Join(dir, name)
		if info, err := os.Stat(path); filepath.IsAbs(dir) && err == nil && info.Mode().IsRegular() && info.Mode()&0o111 != 0 {
			return path, true
		}
	}
	return "", false
}

// FindAll finds everything that a lab needs, and names all that is missing at once.
func FindAll() (Set, error) {
	required := []string{
		"kube-apiserver", "kube-controller-manager", "kube-scheduler", "kubelet", "kube-proxy", "kubectl",
		"containerd", "containerd-shim-runc-v2", "runc", "nft", "dnsmasq", "ip",
	}
	optional := []string{"talosctl", "helm", "ctr"}

	set := Set{Paths: map[string]string{}, CNIDir: findCNIDir()}
	var absent []string
	for _, name := range slices.Concat(required, optional) {
		if path, err := Find(name); err == nil {
			set.Paths[name] = path
		} else if slices.Contains(required, name) {
			absent = append(absent, name)
		}
	}
	older, _ := FindOlderKubernetes() // only upgrades need it
	maps.Copy(set.Paths, older)
	if set.CNIDir == "" {
		absent = append(absent, "the CNI plugins ptp, host-local and loopback")
	}
	if len(absent) > 0 {
		return set, missing(strings.Join(absent, ", "))
	}
	return set, nil
}

// OlderKubernetes is the version that nodes can run besides the usual one, so that there is one to upgrade from.
const OlderKubernetes = "v1.33.4"

// FindOlderKubernetes returns the paths of that version's programs, by VERSION/NAME.
func FindOlderKubernetes() (map[string]string, error) {
	paths := map[string]string{}
	for _, name := range []string{"kube-apiserver", "kube-controller-manager", "kube-scheduler", "kubelet"} {
		path, ok := In([]string{filepath.Join(filepath.Dir(ToolsDir()), "kubernetes-"+OlderKubernetes[1:], "bin")}, name)
		if !ok {
			return nil, fmt.Errorf("%w: %s %s: run `e2e/tools.sh upgrade`", ErrMissing, name, OlderKubernetes)
		}
		paths[OlderKubernetes+"/"+name] = path
	}
	return paths, nil
}

func findCNIDir() string {
	for _, dir := range []string{"/usr/lib/cni", "/opt/cni/bin", ToolsDir()} {
		lacks := func(plugin string) bool {
			_, ok := In([]string{dir}, plugin)
			return !ok
		}
		if !slices.ContainsFunc([]string{"ptp", "host-local", "loopback"}, lacks) {
			return dir
		}
	}
	return ""
}

// ErrMissing marks a program that is not installed.
var ErrMissing = errors.New("not installed")

func missing(what string) error { return fmt.Errorf("%w: %s: run `make tools`", ErrMissing, what) }
