package harvester

import (
	"bufio"
	"context"
	"io"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/furrow-dev/furrow/e2e/internal/faults"
)

func testAccess(f fixture) {
	listVMs := func(namespace string) error {
		_, err := f.user.vms.list(f.Context(), namespace)
		return err
	}
	f.setFaults("token-expired")
	f.wantRefusal(listVMs(guideNamespace), 401, "Unauthorized")

	f.setFaults("right-missing=create/virtualmachines", "right-missing=update/virtualmachines/stop")
	f.must(listVMs(""))
	_, err := f.post("vm", true)
	f.wantRefusal(err, 403, `cannot create resource "virtualmachines"`)
	f.wantRefusal(f.power("vm", "stop"), 403, "virtualmachines/stop")

	f.setFaults("namespace-rights-only")
	f.must(listVMs(guideNamespace))
	f.wantRefusal(listVMs(""), 403, "at the cluster scope")

	f.setFaults("harvester-unknown-ca")
	f.eventually(func() error { // the first call may find its old connection cut
		if err := listVMs(""); err == nil || !strings.Contains(err.Error(), "x509") {
			return untyped("got %v, want a certificate error", err)
		}
		return nil
	})

	for _, target := range []faults.Fault{
		{Name: faults.RightMissing, Target: "fly/virtualmachines"}, {Name: faults.Quota, Target: "lots"}, {Name: faults.HoldWrite, Target: "get/pods"},
	} {
		if err := f.harvester.Apply(f.Context(), faults.Set{target}); err == nil {
			f.Errorf("%s was accepted", target)
		}
	}
}

func testWatches(f fixture) {
	stream, err := f.user.rest.Get().AbsPath(f.user.images.path(guideNamespace)).
		Param("watch", "true").Param("fieldSelector", "metadata.name="+guideImage).Stream(f.Context())
	f.must(err)
	defer stream.Close()
	lines := bufio.NewReader(stream)
	if first, err := lines.ReadString('\n'); err != nil || !strings.Contains(first, `"ADDED"`) {
		f.Fatalf("the watch began with %q, %v", first, err)
	}
	f.setFaults("watches-expired")
	if rest, err := io.ReadAll(lines); err != nil || !strings.Contains(string(rest), `"code":410`) {
		f.Errorf("the watch ended with %q, %v, want a 410", rest, err)
	}
}

func testTraps(f fixture) {
	create := func(ctx context.Context, name string) <-chan error {
		result := make(chan error, 1)
		go func() {
			result <- f.user.quotas.create(ctx, &corev1.ResourceQuota{ObjectMeta: named(guideNamespace, name)})
		}()
		return result
	}
	wantStored := func(name string, want bool) {
		f.Helper()
		if _, err := f.user.quotas.get(f.Context(), guideNamespace, name); (err == nil) != want {
			f.Errorf("reading %s gave %v, want it stored: %v", name, err, want)
		}
	}

	f.setFaults("hold-write=create/resourcequotas/lost")
	f.must(<-create(f.Context(), "unrelated"))
	ctx, leave := context.WithCancel(f.Context())
	create(ctx, "lost")
	f.awaitLogged("write-held", "resourcequotas/lost")
	leave()
	f.awaitLogged("sender-left", "resourcequotas/lost")

	f.setFaults("hold-reply=create/resourcequotas")
	wantStored("lost", false)
	held := create(f.Context(), "held")
	f.awaitLogged("reply-held", "resourcequotas/held")
	wantStored("held", true)
	if len(held) > 0 {
		f.Error("the held reply arrived")
	}

	f.setFaults("drop-reply=*/resourcequotas")
	f.must(<-held)
	if err := <-create(f.Context(), "dropped"); err == nil {
		f.Error("the dropped reply arrived")
	}
	wantStored("dropped", true)
	f.must(<-create(f.Context(), "next"))
}
