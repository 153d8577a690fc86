package spec

import (
	"os"
	"reflect"
	"testing"
)

// The scenarios run Butler's own files where those lie beside the checkout, and the examples elsewhere.
func TestExamplesAskForTheSameClustersAsButlersGuide(t *testing.T) {
	for _, name := range []string{"single-node.yaml", "ha.yaml"} {
		text, err := os.ReadFile(repository + "../shared/configs/guide-" + name)
		if err != nil {
			t.Skipf("it needs Butler's own cluster files: %v", err)
		}
		guide := mustParse(t, string(text)).Spec
		example := mustParse(t, mustRead(t, repository+"manifests/examples/"+name)).Spec
		guide.Cluster.Name = example.Cluster.Name
		if !reflect.DeepEqual(guide, example) {
			t.Errorf("%s asks for\n%+v\nand the guide for\n%+v", name, example, guide)
		}
	}
}
