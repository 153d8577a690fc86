package harvester

import (
	"context"
	"fmt"
	"testing"
	"testing/synctest"
)

func TestImportHappensOnceAndNeedsNoUID(t *testing.T) {
	f, target := newFake(t), testTarget()
	target.ClusterUID = ""
	c, source := f.client(target), FactoryImage("vms", "v1.12.1", "", Metal)
	c.UseImage(source)
	same(t, Image{Known: true, Importable: true, Name: source.Reference, URL: source.URL}, c.Check(t.Context(), nil).Image)

	f.loseReply["create virtualmachineimages"] = 1
	wantError(t, c.ImportImage(t.Context()), false, "lost")
	check(t, c.ImportImage(t.Context()))
	same(t, 1, len(f.writes))
	image := c.Check(t.Context(), nil).Image
	same(t, "true false metal", fmt.Sprint(image.Found, image.Imported, " ", image.Platform()))
}

func TestWhichImageServesADownload(t *testing.T) {
	source := ImageSource{Reference: "vms/ours", URL: "https://factory.test/a.qcow2"}
	const ready, failed = `{type: Imported, status: "True"}`, `{type: RetryLimitExceeded, status: "True"}`
	type image struct{ name, file, condition string }
	for want, images := range map[string][]image{
		"vms/theirs found":      {{"ours", "a", failed}, {"theirs", "a", ready}},
		"vms/ours found":        {{"an-upload", "a", ""}, {"ours", "a", ""}},
		"vms/ours":              {{"broken", "a", failed}, {"other", "b", ready}},
		"vms/ours found failed": {{"ours", "b", ready}},
	} {
		f := newFake(t)
		for _, i := range images {
			f.put(kindImage, fmt.Sprintf(`{metadata: {namespace: vms, name: %s}, spec: {url: "https://factory.test/%s.qcow2"}, status: {conditions: [%s]}}`,
				i.name, i.file, i.condition))
		}
		image := must(f.client(testTarget()).readImage(t.Context(), source))
		same(t, want, image.Name+map[bool]string{true: " found"}[image.Found]+map[bool]string{true: " failed"}[image.Failed])
	}
}

func TestTheRightToImportIsAskedForOnlyWhenNeeded(t *testing.T) {
	f := newFake(t)
	f.refuse["create virtualmachineimages"] = fakeStatus{403, "Forbidden", "no"}
	c, machines := f.client(testTarget()), []Machine{testMachine("demo-cp-0")}
	same(t, nil, c.Check(t.Context(), machines).MissingRights)
	c.UseImage(FactoryImage("vms", "v1.12.1", "", Metal))
	same(t, []Right{{"create", "virtualmachineimages.harvesterhci.io", "vms"}}, c.Check(t.Context(), machines).MissingRights)
}

func TestObserveFollowsTheImageInUse(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFake(t)
		f.put(kindImage, `metadata: {namespace: vms, name: next}`)
		c := f.client(testTarget())
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		var last State
		go c.Observe(ctx, func(s State) { f.locked(func() { last = s }) })
		for _, name := range []string{"images/image-5rs6d", "vms/next"} {
			c.UseImage(ImageSource{Reference: name})
			synctest.Wait()
			f.locked(func() { same(t, name, last.Image.Name) })
		}
	})
}
