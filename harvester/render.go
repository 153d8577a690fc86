package harvester

import (
	"bytes"
	"cmp"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"
)

// placeholderUID stands for the UID of a cluster that has none yet.
const placeholderUID = "00000000"

// Render gives, as YAML documents and without asking Harvester, the VM that Create would send and the
// claims that Harvester would make for it. The root disk's class, which only Harvester knows, is a placeholder.
func (t Target) Render(m Machine) ([]byte, error) {
	t.ClusterUID = cmp.Or(t.ClusterUID, placeholderUID)
	image := Image{Name: t.qualify(t.Image), StorageClass: "CLASS-OF-THE-IMAGE"}
	vm, err := t.define(m, image)
	if err != nil {
		return nil, fmt.Errorf("render VM %s: %w", m.Name, err)
	}
	vm.TypeMeta = metav1.TypeMeta{APIVersion: "kubevirt.io/v1", Kind: "VirtualMachine"}
	objects := []metav1.Object{vm}
	for _, claim := range t.claimTemplates(m, image) {
		claim.TypeMeta, claim.Namespace = metav1.TypeMeta{APIVersion: "v1", Kind: "PersistentVolumeClaim"}, t.Namespace
		objects = append(objects, &claim)
	}
	documents := make([][]byte, len(objects))
	for i, object := range objects {
		if documents[i], err = yaml.Marshal(object); err != nil {
			return nil, fmt.Errorf("render VM %s: %w", m.Name, err)
		}
		documents[i] = bytes.TrimSuffix(documents[i], []byte("status: {}\n"))
	}
	return bytes.Join(documents, []byte("---\n")), nil
}
