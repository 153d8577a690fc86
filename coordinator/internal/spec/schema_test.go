package spec

import (
	"bytes"
	"cmp"
	"path/filepath"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"go.yaml.in/yaml/v3"
)

const repository = "../../../"

func compiledSchema(t *testing.T) (validate func(text string) error) {
	t.Helper()
	data, err := Schema()
	if err != nil {
		t.Fatal(err)
	}
	document, err := jsonschema.UnmarshalJSON(bytes.NewReader(data))
	if err != nil {
		t.Fatal(err)
	}
	compiler := jsonschema.NewCompiler()
	if err := compiler.AddResource("cluster.json", document); err != nil {
		t.Fatal(err)
	}
	schema, err := compiler.Compile("cluster.json")
	if err != nil {
		t.Fatal(err)
	}
	return func(text string) error {
		var file any
		if err := yaml.Unmarshal([]byte(text), &file); err != nil {
			t.Fatal(err)
		}
		return schema.Validate(file)
	}
}

func TestExamples(t *testing.T) {
	validate := compiledSchema(t)
	for name, nodes := range map[string]int{"single-node.yaml": 1, "ha.yaml": 5, "static.yaml": 7} {
		text := mustRead(t, repository+"manifests/examples/"+name)
		f := mustParse(t, text)
		roundTrips(t, f.Spec)
		if got := len(f.Spec.Nodes()); got != nodes || len(f.Notes) > 0 {
			t.Errorf("%s: got %d nodes and notes %v, want %d and none", name, got, f.Notes, nodes)
		}
		if err := validate(text); err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestSchema(t *testing.T) {
	validate := compiledSchema(t)
	every := mustRead(t, everyKeyFile)
	site := newSiteDir(t)
	for _, text := range []string{every, mustJSON(t, mustParse(t, every).Spec), site.text(), mustJSON(t, site.load().Spec), clean + "x-sizes: {a: 1}"} {
		if err := validate(text); err != nil {
			t.Error(err)
		}
	}
	for _, wrong := range [][]string{{"vip", "vpi"}, {"8192", "8GB"}, {"8192", "8"}, {"topology: ha", "topology: big"}, {"  name: demo\n", ""}, {"demo", "De_mo"}} {
		if validate(edit(wrong...)) == nil {
			t.Errorf("the schema accepts %q in place of %q", wrong[1], wrong[0])
		}
	}
}

func TestEveryKeyIsDescribed(t *testing.T) {
	var manual string
	pages, _ := filepath.Glob(repository + "docs/*.md")
	for _, page := range pages {
		manual += mustRead(t, page)
	}
	var check func(path string, k key)
	check = func(path string, k key) {
		if inner := cmp.Or(k.item, k.entry); inner != nil {
			check(path, *inner)
		}
		for _, property := range k.keys {
			name := property.name
			if property.schema().Description == "" {
				t.Errorf("%s has no description in the schema", join(path, name))
			}
			if !strings.Contains(manual, name+"`") && !strings.Contains(manual, name+".") && !strings.Contains(manual, name+"[]") {
				t.Errorf("%s is on no page of docs/", join(path, name))
			}
			check(join(path, name), property)
		}
	}
	check("", fileKeys(options{}))
}
