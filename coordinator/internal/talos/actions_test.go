package talos

import (
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/siderolabs/crypto/x509"
	machineapi "github.com/siderolabs/talos/pkg/machinery/api/machine"
	"github.com/siderolabs/talos/pkg/machinery/config/generate/secrets"
	configres "github.com/siderolabs/talos/pkg/machinery/resources/config"
	"github.com/siderolabs/talos/pkg/machinery/resources/runtime"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	corev1 "k8s.io/api/core/v1"
)

const otherUUID = "99999999-4455-6677-8899-aabbccddeeff"

// stranger is another cluster, as far as its Talos CA goes.
func stranger(t *testing.T) *Cluster {
	ca := must(secrets.NewTalosCA(time.Now()))(t)
	return &Cluster{bundle: &secrets.Bundle{Certs: &secrets.Certs{OS: &x509.PEMEncodedCertificateAndKey{Crt: ca.CrtPEM, Key: ca.KeyPEM}}}}
}

func TestConfigureSendsSecretsToTheTargetOnly(t *testing.T) {
	for name, test := range map[string]struct {
		start   func(*fakeNode, *Cluster)
		wantErr string
		sent    int
	}{
		"the target": {start: func(n *fakeNode, _ *Cluster) { n.serveMaintenance() }, sent: 1},
		"other byte order": {start: func(n *fakeNode, _ *Cluster) {
			n.identity("33221100-5544-7766-8899-AABBCCDDEEFF", vmMAC)
			n.serveMaintenance()
		}, sent: 1},
		"ours already":      {start: func(n *fakeNode, c *Cluster) { n.serveAs(c) }},
		"ours, clock ahead": {start: func(n *fakeNode, c *Cluster) { n.serveAs(c, x509.NotBefore(time.Now().Add(time.Hour))) }},
		"another UUID":      {start: func(n *fakeNode, _ *Cluster) { n.identity(otherUUID, vmMAC); n.serveMaintenance() }, wantErr: "another machine"},
		"another MAC":       {start: func(n *fakeNode, _ *Cluster) { n.identity(vmUUID, "02:00:00:00:00:0b"); n.serveMaintenance() }, wantErr: "another machine"},
		"no UUID yet":       {start: func(n *fakeNode, _ *Cluster) { n.identity("", vmMAC); n.serveMaintenance() }, wantErr: "before it reports"},
		"another of ours":   {start: func(n *fakeNode, c *Cluster) { n.identity(otherUUID, vmMAC); n.serveAs(c) }, wantErr: "another machine"},
		"another cluster":   {start: func(n *fakeNode, _ *Cluster) { n.serveAs(stranger(n.t)) }, wantErr: "did not issue"},
		"leaving":           {start: func(n *fakeNode, _ *Cluster) { n.serveMaintenance(); n.stage(runtime.MachineStageBooting) }, wantErr: "stage is booting"},
	} {
		t.Run(name, func(t *testing.T) {
			c := open(t, haSpec())
			n := newNode(t, c)
			test.start(n, c)
			err := c.Configure(t.Context(), target(), []byte("secrets"))
			if test.wantErr != "" {
				wantError(t, err, test.wantErr, false)
			} else if err != nil {
				t.Fatal(err)
			}
			n.locked(func() { equal(t, "configs sent", len(n.applied), test.sent) })
		})
	}
}

func TestALostConnectionIsNotMadeAgain(t *testing.T) {
	c := open(t, haSpec())
	n := newNode(t, c)
	n.serveMaintenance()
	conn := must(c.connect(t.Context(), target().Address))(t)
	defer conn.close()
	must(conn.identify(t.Context(), target()))(t)

	n.server.GracefulStop()
	n.identity(otherUUID, vmMAC)
	n.serveMaintenance()
	if err := conn.apply(t.Context(), []byte("secrets"), machineapi.ApplyConfigurationRequest_AUTO); err == nil {
		t.Error("the config went to a machine that took the address after the check")
	}
}

func TestRefusalsArePermanentAndHoldNoSecret(t *testing.T) {
	c := open(t, haSpec())
	n := newNode(t, c)
	n.serveMaintenance()
	config := must(c.MachineConfig(t.Context(), nodeConfig(c, c.spec.Nodes()[0])))(t)
	b := c.bundle
	hidden := []string{b.Secrets.BootstrapToken, b.Secrets.SecretboxEncryptionSecret, b.TrustdInfo.Token, b.Cluster.Secret, "LS0tLS1CRUdJTi", "BEGIN"}
	for said, code := range map[string]codes.Code{
		"configuration validation failed:":                      codes.InvalidArgument,
		"failed to parse config:":                               codes.Unknown,
		"this config change can't be applied in immediate mode": codes.InvalidArgument,
		"shutting down":                                         codes.Unavailable,
	} {
		n.locked(func() { n.fail = status.Errorf(code, "%s\n%s", said, config) })
		err := c.Configure(t.Context(), target(), config)
		wantError(t, err, said, code != codes.Unavailable)
		for _, secret := range hidden {
			if strings.Contains(err.Error(), secret) {
				t.Errorf("the error for %q holds %q", said, secret)
			}
		}
	}
}

func TestBootstrap(t *testing.T) {
	c := open(t, haSpec())
	n := newNode(t, c)
	n.serveAs(c)
	bootstrap := func(code codes.Code, said string) error {
		n.locked(func() { n.fail = status.Error(code, said) })
		return c.Bootstrap(t.Context(), target())
	}
	for _, code := range []codes.Code{codes.OK, codes.AlreadyExists, codes.Unknown} {
		if err := bootstrap(code, "etcd data directory is not empty"); err != nil {
			t.Errorf("code %s: %v", code, err)
		}
	}
	wantError(t, bootstrap(codes.FailedPrecondition, "time is not in sync yet"), "not in sync", false)
	wantError(t, bootstrap(codes.FailedPrecondition, "bootstrap can only be performed on a control plane node"), "control plane", true)
}

func TestActionsSpareAnotherNodeOfOurs(t *testing.T) {
	c := open(t, haSpec())
	n := newNode(t, c)
	n.serveAs(c)
	if err := c.Reboot(t.Context(), target()); err != nil {
		t.Fatal(err)
	}
	equal(t, "log", must(c.Logs(t.Context(), target(), "etcd", 2))(t), []string{"two", "etcd three"})
	n.identity(otherUUID, vmMAC)
	wantError(t, c.Bootstrap(t.Context(), target()), "another machine", false)
	wantError(t, c.Reboot(t.Context(), target()), "another machine", false)
	wantError(t, c.SetImages(t.Context(), target(), nil, Mirror{}), "another machine", false)
	n.locked(func() { equal(t, "actions", n.acted, []string{"reboot"}) })
}

func TestCallsHaveADeadline(t *testing.T) {
	c := open(t, haSpec())
	c.timing.call = 200 * time.Millisecond
	n := newNode(t, c)
	n.serveAs(c)
	n.frozen.Store(true)
	wantError(t, c.Reboot(t.Context(), target()), "reboot 127.0.0.1", false)
}

func TestSetImagesWithOnlyAMirrorChangesNothingElse(t *testing.T) {
	c := open(t, singleNodeSpec())
	n := newNode(t, c)
	n.serveAs(c)
	first := nodeConfig(c, c.spec.Nodes()[0])
	const usersOwn = "---\napiVersion: v1alpha1\nkind: RegistryTLSConfig\nname: other.example.com\ninsecureSkipVerify: true\n"
	before := load(t, append(must(c.MachineConfig(t.Context(), first))(t), usersOwn...))
	n.set(configres.NewMachineConfig(before))

	next := Mirror{Endpoints: []string{"https://192.0.2.10:5000", "https://192.0.2.11:5000"}, CA: first.Mirror.CA}
	for range 2 {
		if err := c.SetImages(t.Context(), target(), nil, next); err != nil {
			t.Fatal(err)
		}
		n.locked(func() { equal(t, "configs sent", len(n.applied), 1) })
		n.set(configres.NewMachineConfig(load(t, n.applied[0].GetData())))
	}
	after := load(t, n.applied[0].GetData())
	equal(t, "mode", n.applied[0].GetMode(), machineapi.ApplyConfigurationRequest_NO_REBOOT)
	equal(t, "endpoints", mirrorEndpoints(after.Documents()), next.Endpoints)
	equal(t, "TLS hosts", slices.Sorted(maps.Keys(after.RegistryTLSConfigs())), []string{"192.0.2.10:5000", "192.0.2.11:5000", "other.example.com"})
	equal(t, "documents", len(after.Documents()), len(before.Documents()))
	rest := after.RawV1Alpha1()
	rest.MachineConfig.MachineRegistries = before.RawV1Alpha1().MachineConfig.MachineRegistries //nolint:staticcheck // the CAs are there
	equal(t, "the rest of the main document unchanged", reflect.DeepEqual(rest, before.RawV1Alpha1()), true)
}

func TestSetImagesReplacesItsOwnPodOnly(t *testing.T) {
	c := open(t, singleNodeSpec())
	n := newNode(t, c)
	n.serveAs(c)
	first, usersOwn, next := nodeConfig(c, c.spec.Nodes()[0]), pod(), pod()
	usersOwn.Name, usersOwn.Spec.Containers[0].Image = "other", "example.com/other"
	first.Pods = append(first.Pods, usersOwn)
	n.set(configres.NewMachineConfig(load(t, must(c.MachineConfig(t.Context(), first))(t))))

	next.Spec.Containers[0].Image = ""
	wantError(t, c.SetImages(t.Context(), target(), []corev1.Pod{next}, first.Mirror), "must name an image", true)
	next.Spec.Containers[0].Image = "example.com/agent:2"
	for _, pods := range [][]corev1.Pod{{pod()}, {next}} {
		if err := c.SetImages(t.Context(), target(), pods, first.Mirror); err != nil {
			t.Fatal(err)
		}
	}
	n.locked(func() {
		equal(t, "configs sent", len(n.applied), 1)
		equal(t, "images", podImages(load(t, n.applied[0].GetData())), []string{"example.com/agent:2", "example.com/other"})
	})
}
