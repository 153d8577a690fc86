package operator

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/furrow-dev/furrow/e2e/internal/labtest"
)

// Example is the path of an example cluster file: "ha" or "single-node".
func Example(t testing.TB, name string) string {
	t.Helper()
	return filepath.Join(labtest.Root(t), "manifests", "examples", name+".yaml")
}

// Guide is the path of Butler's own cluster file of that name, where it lies beside the checkout, and
// otherwise that of the example, which asks for the same cluster.
func Guide(t testing.TB, name string) string {
	t.Helper()
	path := filepath.Join(labtest.Root(t), "..", "shared", "configs", "guide-"+name+".yaml")
	if _, err := os.Stat(path); err != nil {
		return Example(t, name)
	}
	return path
}

// setting is a YAML value of any shape.
type setting = any

// Edited returns a cluster file's contents with settings applied, each "dotted.key: YAML value", and the cluster's name.
func Edited(t testing.TB, path string, settings ...string) (edited []byte, name string) {
	t.Helper()
	contents, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	var file map[string]setting
	if err := yaml.Unmarshal(contents, &file); err != nil {
		t.Fatal(err)
	}
	for _, line := range settings {
		key, text, _ := strings.Cut(line, ": ")
		var value setting
		if err := yaml.Unmarshal([]byte(text), &value); err != nil {
			t.Fatalf("setting %q: %v", line, err)
		}
		set(file, strings.Split(key, "."), value)
	}
	cluster, _ := file["cluster"].(map[string]setting)
	name, _ = cluster["name"].(string)
	if len(settings) == 0 {
		return contents, name
	}
	edited, err = yaml.Marshal(file)
	if err != nil {
		t.Fatal(err)
	}
	return edited, name
}

// set removes the key when value is nil.
func set(object map[string]setting, path []string, value setting) {
	switch key := path[0]; {
	case len(path) > 1:
		inner, ok := object[key].(map[string]setting)
		if !ok {
			inner = map[string]setting{}
			object[key] = inner
		}
		set(inner, path[1:], value)
	case value == nil:
		delete(object, key)
	default:
		object[key] = value
	}
}
