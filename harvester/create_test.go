package harvester

import (
	"encoding/json"
	"testing"
	"testing/synctest"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"
)

func same[T any](t *testing.T, want, got T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestCreateBuildsTheVMOnceThoughTheReplyIsLost(t *testing.T) {
	f := newFake(t)
	c := f.client(testTarget())
	f.loseReply["create virtualmachines"] = 1
	wantError(t, c.Create(t.Context(), testMachine("demo-cp-0")), false, "lost")
	check(t, c.Create(t.Context(), testMachine("demo-cp-0")))
	same(t, []string{"create demo-cp-0"}, f.writes)

	vm := f.objects[fakeKey{string(kindVM), "vms", "demo-cp-0"}]
	var want map[string]any
	check(t, yaml.Unmarshal([]byte(`
cpu: {cores: 4, sockets: 1, threads: 1}
resources: {limits: {cpu: "4", memory: 8Gi}}
features: {acpi: {enabled: true}}
firmware: {uuid: 3f0c1a52-7d0e-4b5c-9a41-0c6a5e2b7d11, bootloader: {efi: {secureBoot: false}}}
devices:
  disks: [{name: root, serial: root, bootOrder: 1, disk: {bus: virtio}}, {name: data0, serial: data0, disk: {bus: virtio}}]
  interfaces: [{name: nic0, model: virtio, macAddress: "02:5a:11:22:33:44", bridge: {}}]`), &want))
	got, _, _ := unstructured.NestedMap(vm.Object, "spec", "template", "spec", "domain")
	same(t, want, got)

	var claims []map[string]any
	check(t, json.Unmarshal([]byte(vm.GetAnnotations()["harvesterhci.io/volumeClaimTemplates"]), &claims))
	var described []string
	for _, claim := range claims {
		o := object{Object: claim}
		class, _, _ := unstructured.NestedString(claim, "spec", "storageClassName")
		size, _, _ := unstructured.NestedString(claim, "spec", "resources", "requests", "storage")
		described = append(described, o.GetName(), o.GetAnnotations()["harvesterhci.io/imageId"], class, size)
	}
	same(t, []string{
		"demo-cp-0-a1b2c3d4-1-root", "images/image-5rs6d", "lh-77", "50Gi",
		"demo-cp-0-a1b2c3d4-1-data0", "", "", "20Gi",
	}, described)
}

func TestCreateRefuses(t *testing.T) {
	answer := func(s fakeStatus) func(*fakeAPI) { return func(f *fakeAPI) { f.refuse["create virtualmachines"] = s } }
	existing := func(k kind, text string) func(*fakeAPI) { return func(f *fakeAPI) { f.put(k, text) } }
	for name, test := range map[string]struct {
		arrange   func(*fakeAPI)
		permanent bool
		fragment  string
	}{
		"foreign VM":       {existing(kindVM, `metadata: {namespace: vms, name: demo-cp-0, labels: {harvesterhci.io/creator: terraform}}`), true, "terraform"},
		"leftover disk":    {existing(kindClaim, `metadata: {namespace: vms, name: demo-cp-0-a1b2c3d4-1-data0}`), true, "an earlier VM"},
		"unfinished image": {existing(kindImage, `{metadata: {namespace: images, name: talos}, status: {storageClassName: x}}`), false, "not imported"},
		"denial as 500":    {answer(fakeStatus{500, "InternalError", `admission webhook "v" denied the request: duplicate mac`}), true, "duplicate mac"},
		"webhook down":     {answer(fakeStatus{500, "InternalError", "failed calling webhook"}), false, "failed calling"},
		"invalid":          {answer(fakeStatus{422, "Invalid", "bad field"}), true, "bad field"},
		"forbidden":        {answer(fakeStatus{403, "Forbidden", "cannot create"}), true, "cannot create"},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFake(t)
			test.arrange(f)
			wantError(t, f.client(testTarget()).Create(t.Context(), testMachine("demo-cp-0")), test.permanent, test.fragment)
			same(t, nil, f.writes)
		})
	}
}

func TestAReturningMachineNeedsAllItsDisks(t *testing.T) {
	f := newFake(t)
	c, m := f.client(testTarget()), testMachine("demo-cp-0")
	m.Returning = true
	f.put(kindClaim, `metadata: {namespace: vms, name: demo-cp-0-a1b2c3d4-1-root}`)
	wantError(t, c.Create(t.Context(), m), false, "1-data0 is gone")
	f.put(kindClaim, `metadata: {namespace: vms, name: demo-cp-0-a1b2c3d4-1-data0}`)
	check(t, c.Create(t.Context(), m))
	same(t, []string{"create demo-cp-0"}, f.writes)
}

func TestDestroyRemovesOnlyWhatIsProvenOurs(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFake(t)
		c := f.client(testTarget())
		check(t, c.Create(t.Context(), testMachine("demo-cp-0")))
		f.edit(kindVM, "demo-cp-0", func(o *object) {
			volumes, _, _ := unstructured.NestedSlice(o.Object, "spec", "template", "spec", "volumes")
			volumes = append(volumes, map[string]any{"name": "extra", "persistentVolumeClaim": map[string]any{"claimName": "demo-photos"}})
			check(t, unstructured.SetNestedSlice(o.Object, volumes, "spec", "template", "spec", "volumes"))
			o.SetAnnotations(map[string]string{annotationRemovedClaims: "demo-photos"})
		})
		kept := []string{"demo-cp-0-a1b2c3d4-1-root-copy", "demo-cp-1-ffffffff-1-root", "demo-photos"}
		for _, name := range append([]string{"demo-cp-0-a1b2c3d4-1-root", "demo-cp-0-a1b2c3d4-0-root"}, kept...) {
			f.put(kindClaim, "metadata: {namespace: vms, name: "+name+"}")
		}
		f.put(kindVM, `metadata: {namespace: vms, name: demo-cp-1, labels: {furrow.dev/cluster-uid: other}}`)
		f.put(kindVM, `metadata: {namespace: vms, name: clone, labels: {furrow.dev/machine: demo-cp-0, furrow.dev/cluster-uid: `+c.target.ClusterUID+`}}`)
		same(t, []string{"VM demo-cp-0", "disk demo-cp-0-a1b2c3d4-0-root", "disk demo-cp-0-a1b2c3d4-1-root"}, must(c.Owned(t.Context())))

		hold := must(c.Seize(t.Context(), "me"))
		var progress []string
		check(t, c.Destroy(hold.Context(), func(line string) { progress = append(progress, line) }))
		check(t, hold.Release(t.Context()))
		check(t, c.Destroy(t.Context(), nil))
		same(t, 6, len(progress))
		same(t, kept, f.names(kindClaim))
		same(t, []string{"clone", "demo-cp-1"}, f.names(kindVM))
		same(t, nil, f.names(kindLease))
	})
}

func TestDestroySparesADiskThatAnotherVMUses(t *testing.T) {
	f := newFake(t)
	f.put(kindClaim, `metadata: {namespace: vms, name: demo-cp-0-a1b2c3d4-1-root}`)
	f.put(kindVM, `{metadata: {namespace: vms, name: rescue},
  spec: {template: {spec: {volumes: [{name: d, persistentVolumeClaim: {claimName: demo-cp-0-a1b2c3d4-1-root}}]}}}}`)
	wantError(t, f.client(testTarget()).Destroy(t.Context(), nil), true, "attached to VM rescue")
	same(t, nil, f.writes)
}

func TestNothingIsOursWithoutAUID(t *testing.T) {
	f, target := newFake(t), testTarget()
	target.ClusterUID = ""
	f.put(kindVM, `metadata: {namespace: vms, name: demo-cp-0}`)
	same(t, nil, must(f.client(target).Owned(t.Context())))
	wantError(t, f.client(target).Destroy(t.Context(), nil), true, "no UID")
}
