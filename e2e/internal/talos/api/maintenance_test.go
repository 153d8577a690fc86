package api_test

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"testing"

	"github.com/cosi-project/runtime/pkg/resource"
	"github.com/cosi-project/runtime/pkg/safe"
	machineapi "github.com/siderolabs/talos/pkg/machinery/api/machine"
	"github.com/siderolabs/talos/pkg/machinery/client"
	"github.com/siderolabs/talos/pkg/machinery/config"
	"github.com/siderolabs/talos/pkg/machinery/config/machine"
	"github.com/siderolabs/talos/pkg/machinery/config/types/v1alpha1"
	configres "github.com/siderolabs/talos/pkg/machinery/resources/config"
	"github.com/siderolabs/talos/pkg/machinery/resources/runtime"
	"google.golang.org/grpc/codes"
)

func (c *cluster) inMaintenance() (*node, *client.Client, <-chan config.Provider) {
	n, applied := c.node("vm"), make(chan config.Provider, 1)
	n.start(func(ctx context.Context) {
		cfg, err := n.RunMaintenance(ctx)
		if err != nil {
			c.t.Error(err)
		}
		applied <- cfg
	})
	n.awaitPort()
	return n, n.dial(&tls.Config{InsecureSkipVerify: true}), applied
}

// handshake returns the node's certificate, and whether it asked for ours.
func (n *node) handshake() (leaf *x509.Certificate, asked bool) {
	conn, err := tls.Dial("tcp", n.Address.String(), &tls.Config{
		InsecureSkipVerify: true, NextProtos: []string{"h2"},
		GetClientCertificate: func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
			asked = true
			return &tls.Certificate{}, nil
		},
	})
	if err != nil {
		return nil, false
	}
	defer conn.Close()
	return conn.ConnectionState().PeerCertificates[0], asked
}

func TestMaintenanceRefusals(t *testing.T) {
	c := newCluster(t)
	n, talos, applied := c.inMaintenance()
	ctx := t.Context()
	apply := func(data []byte, mode machineapi.ApplyConfigurationRequest_Mode) error {
		return failure(talos.ApplyConfiguration(ctx, &machineapi.ApplyConfigurationRequest{Data: data, Mode: mode}))
	}
	good := c.config(machine.TypeControlPlane)
	noDisk := c.config(machine.TypeControlPlane, func(m *v1alpha1.MachineConfig) { m.MachineInstall.InstallDisk = "" })
	tooNew := bytes.ReplaceAll(good, []byte("v1.34.3"), []byte("v1.40.0"))
	unknown := resource.NewMetadata(runtime.NamespaceName, "Nothings.talos.dev", "x", resource.VersionUndefined)

	wantStatus(t, "no-reboot", apply(good, machineapi.ApplyConfigurationRequest_NO_REBOOT), codes.Unimplemented, "--mode='no-reboot' is not supported")
	wantStatus(t, "unknown key", apply([]byte("version: v1alpha1\nbogus: 1\n"), 0), codes.Unknown, "failed to parse config")
	wantStatus(t, "no install disk", apply(noDisk, 0), codes.InvalidArgument, "either install disk or diskSelector should be defined")
	wantStatus(t, "Kubernetes too new", apply(tooNew, 0), codes.InvalidArgument, "runtime configuration validation failed")
	wantStatus(t, "Version", failure(talos.Version(ctx)), codes.Unimplemented, "API is not implemented in maintenance mode")
	wantStatus(t, "Bootstrap", talos.Bootstrap(ctx, &machineapi.BootstrapRequest{}), codes.Unimplemented, "method Bootstrap not implemented")
	wantStatus(t, "sensitive read", failure(safe.StateListAll[*configres.MachineConfig](ctx, talos.COSI)), codes.PermissionDenied, "not authorized")
	wantStatus(t, "unknown type", failure(talos.COSI.Get(ctx, unknown)), codes.PermissionDenied, "is not supported")
	if err := talos.COSI.Create(ctx, runtime.NewVersion()); err == nil {
		t.Error("a resource could be written")
	}
	wantStatus(t, "dry run", failure(talos.ApplyConfiguration(ctx, &machineapi.ApplyConfigurationRequest{Data: good, DryRun: true})), codes.OK, "")
	wantStatus(t, "no v1alpha1 document", apply([]byte("apiVersion: v1alpha1\nkind: HostnameConfig\nhostname: x\n"), 0), codes.OK, "")
	n.fault("config-rejected=vm")
	wantStatus(t, "config-rejected", apply(good, 0), codes.InvalidArgument, "too new")

	if len(applied) > 0 || c.logged("config-applied") {
		t.Error("the node left maintenance")
	}
}

func TestMaintenanceClosesItsPortOnAConfig(t *testing.T) {
	c := newCluster(t)
	n, talos, applied := c.inMaintenance()
	reply, err := talos.ApplyConfiguration(t.Context(), &machineapi.ApplyConfigurationRequest{
		Data: c.config(machine.TypeWorker), Mode: machineapi.ApplyConfigurationRequest_AUTO,
	})
	check(t, err)
	if got := reply.Messages[0].Mode; got != machineapi.ApplyConfigurationRequest_REBOOT {
		t.Errorf("the reply's mode is %s, want the zero value", got)
	}
	if got := (<-applied).Machine().Type(); got != machine.TypeWorker {
		t.Errorf("got a config of type %s, want worker", got)
	}
	if n.portOpen() {
		t.Error("the port is still open")
	}
}

func TestMaintenanceKeyChangesWithTimeSync(t *testing.T) {
	n, _, _ := newCluster(t).inMaintenance()
	before, asked := n.handshake()
	if before.Subject.CommonName != "maintenance-service.talos.dev" || asked {
		t.Errorf("got name %q and a certificate request: %t; want the maintenance name and none", before.Subject.CommonName, asked)
	}
	n.System.TimeSynced.Set(true)
	eventually(t, "the key changes", func() bool {
		after, _ := n.handshake()
		return !bytes.Equal(after.RawSubjectPublicKeyInfo, before.RawSubjectPublicKeyInfo)
	})
}

func TestForeignTalosAsksForACertificate(t *testing.T) {
	n, _, _ := newCluster(t).inMaintenance()
	n.fault("foreign-talos")
	eventually(t, "a configured node answers", func() bool {
		leaf, asked := n.handshake()
		return asked && leaf.Issuer.String() == "O=talos"
	})
	wantStatus(t, "our admin", failure(n.as("os:admin").Version(t.Context())), codes.Unavailable, "unknown authority")
}
