package api_test

import (
	"bytes"
	"context"
	"crypto/tls"
	"testing"

	"github.com/cosi-project/runtime/pkg/safe"
	machineapi "github.com/siderolabs/talos/pkg/machinery/api/machine"
	"github.com/siderolabs/talos/pkg/machinery/client"
	"github.com/siderolabs/talos/pkg/machinery/config/machine"
	"github.com/siderolabs/talos/pkg/machinery/config/types/v1alpha1"
	"github.com/siderolabs/talos/pkg/machinery/constants"
	configres "github.com/siderolabs/talos/pkg/machinery/resources/config"
	services "github.com/siderolabs/talos/pkg/machinery/resources/v1alpha1"
	"github.com/siderolabs/talos/pkg/machinery/role"
	"google.golang.org/grpc/codes"

	"github.com/furrow-dev/furrow/e2e/internal/faults"
	"github.com/furrow-dev/furrow/e2e/internal/talos/pki"
	"github.com/furrow-dev/furrow/e2e/internal/talos/system"
)

func (n *node) readyToBootstrap() *node {
	n.System.Service("cri").SetUp()
	n.System.TimeSynced.Set(true)
	return n
}

func bootstrap(ctx context.Context, talos *client.Client) error {
	return talos.Bootstrap(ctx, &machineapi.BootstrapRequest{})
}

func TestRoles(t *testing.T) {
	n, ctx := newCluster(t).controlPlane("cp"), t.Context()
	reader, admin := n.as(role.Reader), n.as(role.Admin)

	wantStatus(t, "reader's ServiceList", failure(reader.ServiceList(ctx)), codes.OK, "")
	wantStatus(t, "reader's Bootstrap", bootstrap(ctx, reader), codes.PermissionDenied, "not authorized")
	wantStatus(t, "reader's Reboot", reader.Reboot(ctx), codes.PermissionDenied, "not authorized")
	wantStatus(t, "reader's config", failure(safe.StateListAll[*configres.MachineConfig](ctx, reader.COSI)), codes.PermissionDenied, "not authorized")
	wantStatus(t, "admin's config", failure(safe.StateListAll[*configres.MachineConfig](ctx, admin.COSI)), codes.OK, "")
	wantStatus(t, "COSI for many nodes", failure(safe.StateListAll[*services.Service](client.WithNodes(ctx, "cp"), admin.COSI)), codes.InvalidArgument, "one-2-many")
}

func TestCertificates(t *testing.T) {
	n, ctx := newCluster(t).controlPlane("cp"), t.Context()
	with := func(edit func(*tls.Config)) error {
		settings := n.credentials(role.Admin)
		edit(settings)
		return failure(n.dial(settings).Version(ctx))
	}
	both, err := pki.IssueTLS(n.bundle.Certs.OS, pki.Subject{Groups: []string{string(role.Admin)}, Client: true, Server: true})
	check(t, err)

	wantStatus(t, "by hostname", with(func(*tls.Config) {}), codes.OK, "")
	wantStatus(t, "by loopback", with(func(c *tls.Config) { c.ServerName = "127.0.0.1" }), codes.Unavailable, "not 127.0.0.1")
	wantStatus(t, "no certificate", with(func(c *tls.Config) { c.Certificates = nil }), codes.Unavailable, "")
	wantStatus(t, "a server's certificate", with(func(c *tls.Config) { c.Certificates = []tls.Certificate{*both} }), codes.Unavailable, "")
	n.fault("clock-behind")
	wantStatus(t, "clock behind", with(func(*tls.Config) {}), codes.Unavailable, "")
	n.System.TimeSynced.Set(true)
	wantStatus(t, "clock corrected", with(func(*tls.Config) {}), codes.OK, "")
}

func TestWorkerWaitsForTrustd(t *testing.T) {
	c, ctx := newCluster(t), t.Context()
	worker := c.configured("worker", c.config(machine.TypeWorker)).readyToBootstrap()
	eventually(t, "apid waits", func() bool { return worker.System.Service("apid").Info().State == "Waiting" })
	onLoopback := func(m *v1alpha1.MachineConfig) { m.MachineCertSANs = []string{"127.0.0.1"} }
	controlPlane := c.configured("cp", c.config(machine.TypeControlPlane, onLoopback)).readyToBootstrap()
	controlPlane.awaitPort()
	if worker.portOpen() {
		t.Fatal("the worker's port is open with no trustd")
	}
	controlPlane.start(controlPlane.RunTrustd)
	worker.awaitPort()

	admin := worker.as(role.Admin)
	wantStatus(t, "Bootstrap", bootstrap(ctx, admin), codes.FailedPrecondition, "can only be performed on a control plane node")
	wantStatus(t, "Kubeconfig", failure(admin.Kubeconfig(ctx)), codes.Unimplemented, "kubeconfig is only available on control plane nodes")
	wantStatus(t, "itself", failure(admin.Version(client.WithNode(ctx, "worker"))), codes.OK, "")
	wantStatus(t, "another node", failure(admin.Version(client.WithNode(ctx, "cp"))), codes.PermissionDenied, "no request forwarding")
}

func TestBootstrapChecksInOrder(t *testing.T) {
	n, ctx := newCluster(t).controlPlane("cp"), t.Context()
	admin := n.as(role.Admin)
	kubeconfig, err := admin.Kubeconfig(ctx)
	if check(t, err); !bytes.Contains(kubeconfig, []byte("current-context: admin@test")) {
		t.Error("the kubeconfig from before bootstrap lacks the context admin@test")
	}

	wantStatus(t, "no cri", bootstrap(ctx, admin), codes.FailedPrecondition, "bootstrap is not available yet")
	n.System.Service("cri").SetUp()
	wantStatus(t, "no time", bootstrap(ctx, admin), codes.FailedPrecondition, "time is not in sync yet")
	n.System.TimeSynced.Set(true)
	wantStatus(t, "first", bootstrap(ctx, admin), codes.OK, "")
	wantStatus(t, "again, before etcd has written", bootstrap(ctx, admin), codes.OK, "")
	check(t, n.System.WriteFile(constants.EtcdDataPath+"/member/wal", nil, 0o600))
	wantStatus(t, "again, with data", bootstrap(ctx, admin), codes.AlreadyExists, "etcd data directory is not empty")
	if n.logged("etcd-split") {
		t.Error("one node's repeats were logged as a split")
	}
}

func TestSecondBootstrapSucceedsAndSplits(t *testing.T) {
	c := newCluster(t)
	for _, name := range []string{"cp-0", "cp-1"} {
		check(t, bootstrap(t.Context(), c.controlPlane(name).readyToBootstrap().as(role.Admin)))
	}
	if !c.logged("etcd-split") {
		t.Error("no etcd-split event")
	}
}

func TestApplyModes(t *testing.T) {
	c := newCluster(t)
	labelled := c.config(machine.TypeControlPlane, func(m *v1alpha1.MachineConfig) { m.MachineNodeLabels["a"] = "b" })
	withFile := c.config(machine.TypeControlPlane, func(m *v1alpha1.MachineConfig) {
		m.MachineFiles = []*v1alpha1.MachineFile{{FilePath: "/var/x", FileOp: "create"}}
	})
	type outcome struct {
		code                 codes.Code
		saved, live, reboots bool
	}
	for _, tc := range []struct {
		name string
		data []byte
		mode machineapi.ApplyConfigurationRequest_Mode
		want outcome
	}{
		{"zero mode", labelled, 0, outcome{saved: true, reboots: true}},
		{"a label, auto", labelled, machineapi.ApplyConfigurationRequest_AUTO, outcome{saved: true, live: true}},
		{"a label, try", labelled, machineapi.ApplyConfigurationRequest_TRY, outcome{live: true}},
		{"a file, auto", withFile, machineapi.ApplyConfigurationRequest_AUTO, outcome{saved: true, reboots: true}},
		{"a file, staged", withFile, machineapi.ApplyConfigurationRequest_STAGED, outcome{saved: true}},
		{"a file, no reboot", withFile, machineapi.ApplyConfigurationRequest_NO_REBOOT, outcome{code: codes.InvalidArgument}},
	} {
		n := c.controlPlane("cp")
		before := n.System.Config.Get()
		_, err := n.as(role.Admin).ApplyConfiguration(t.Context(), &machineapi.ApplyConfigurationRequest{Data: tc.data, Mode: tc.mode})
		if got := (outcome{client.StatusCode(err), len(n.saved) > 0, n.System.Config.Get() != before, len(n.stops) > 0}); got != tc.want {
			t.Errorf("%s: got %+v, want %+v", tc.name, got, tc.want)
		}
	}
}

func TestServiceResourceExistsOnlyWhileRunning(t *testing.T) {
	n := newCluster(t).controlPlane("cp")
	reader := n.as(role.Reader)
	for _, state := range []system.State{system.Preparing, system.Running, system.Failed} {
		n.System.Service("etcd").Set(state, "")
		_, err := safe.StateGetByID[*services.Service](t.Context(), reader.COSI, "etcd")
		if exists := err == nil; exists != (state == system.Running) {
			t.Errorf("in state %s, reading the resource gives: %v", state, err)
		}
	}
}

func TestHeldCallTakesNoEffectUntilCleared(t *testing.T) {
	n := newCluster(t).controlPlane("cp").readyToBootstrap()
	admin, result := n.as(role.Admin), make(chan error)
	n.fault("talos-call-held=cp/Bootstrap")
	go func() { result <- bootstrap(t.Context(), admin) }()
	eventually(t, "the call is held", func() bool { return n.logged("talos-call-held") })
	if n.Etcd.Bootstrapped() {
		t.Error("the held call took effect")
	}
	check(t, n.System.Board.Clear(faults.Fault{Name: faults.TalosCallHeld}))
	if check(t, <-result); !n.Etcd.Bootstrapped() {
		t.Error("the released call took no effect")
	}
}

func TestDroppedReplyTakesEffectOnce(t *testing.T) {
	n := newCluster(t).controlPlane("cp").readyToBootstrap()
	n.fault("talos-reply-dropped=Bootstrap")
	wantStatus(t, "the first call", bootstrap(t.Context(), n.as(role.Admin)), codes.Unavailable, "")
	if !n.Etcd.Bootstrapped() {
		t.Error("the call took no effect")
	}
	wantStatus(t, "the next call", bootstrap(t.Context(), n.as(role.Admin)), codes.OK, "")
}
