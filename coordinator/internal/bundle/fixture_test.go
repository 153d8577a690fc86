package bundle_test

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/furrow-dev/furrow/coordinator/internal/bundle"
	"github.com/furrow-dev/furrow/coordinator/internal/cli"
	"github.com/furrow-dev/furrow/coordinator/internal/diagnosis"
	"github.com/furrow-dev/furrow/coordinator/internal/pki"
	"github.com/furrow-dev/furrow/coordinator/internal/record"
	"github.com/furrow-dev/furrow/coordinator/internal/situation"
	"github.com/furrow-dev/furrow/coordinator/internal/snapshot"
	"github.com/furrow-dev/furrow/coordinator/internal/spec"
	"github.com/furrow-dev/furrow/coordinator/internal/status"
	"github.com/furrow-dev/furrow/coordinator/internal/talos"
	"github.com/furrow-dev/furrow/harvester"
	"github.com/furrow-dev/furrow/manifests"
)

const (
	clusterName = "demo-single"
	strangerMAC = "3c:ec:ef:40:00:99"
	// harvesterKubeconfig names no server, so nothing can be contacted with it.
	harvesterKubeconfig = `users:
- user: {token: "kubeconfig-user-abc:s3cr3ts3cr3ts3cr3ts3cr3t", password: 'pa"ss<w0rd>'}
- user:
    exec:
      args: [--client-secret=flag-secret-1, --token, flag-secret-2, --cluster, demo-single]
      env: [{name: API_TOKEN, value: variable-secret}, {name: CLUSTER, value: demo-single}]
`
)

func must[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

func newSecrets(t *testing.T) record.Secrets {
	return record.Secrets{
		Talos: must(talos.NewSecrets("v1.12.1"))(t), Authority: must(pki.NewAuthority("uid"))(t),
		GossipKey: pki.NewGossipKey(), HarvesterKubeconfig: []byte(harvesterKubeconfig),
	}
}

// newState is a cluster an hour ago, whose agent hears these MACs answer for the VIP. No node has an address.
func newState(t *testing.T, strangers ...string) status.State {
	example := must(manifests.FS.ReadFile("examples/single-node.yaml"))(t)
	r := record.New(must(spec.Parse("example", example, "/"))(t).Spec)
	now := time.Now().Add(-time.Hour).UTC()
	r.Steps["preflight"] = record.Step{StartedAt: now.Add(-3 * time.Second), FinishedAt: now.Add(-time.Second)}
	s := situation.New(r, snapshot.Snapshot{
		StartedAt: now.Add(-3 * time.Second), Local: snapshot.Local{Side: harvester.OwnerWorkstation, Acting: true},
		Nodes: map[string]snapshot.Node{clusterName + "-cp-0": {Agent: snapshot.Agent{
			Connected: true, ReportedAt: now,
			Report: snapshot.Report{ARP: []snapshot.ARPProbe{{Address: r.Spec.Network.VIP, MACs: strangers}}},
		}}},
	}, now)
	statuses, findings, err := diagnosis.Replay(s)
	if err != nil {
		t.Fatal(err)
	}
	return status.NewState(s, statuses, findings)
}

func written(t *testing.T, contents bundle.Contents, secrets record.Secrets) []byte {
	var archive bytes.Buffer
	if err := bundle.Write(&archive, contents, secrets); err != nil {
		t.Fatal(err)
	}
	return archive.Bytes()
}

// unpack returns the members by their names below the top directory.
func unpack(t *testing.T, data []byte) map[string]string {
	members := map[string]string{}
	archive := tar.NewReader(must(gzip.NewReader(bytes.NewReader(data)))(t))
	for {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return members
		}
		name := strings.TrimPrefix(must(header, err)(t).Name, "furrow-bundle/")
		members[name] = string(must(io.ReadAll(archive))(t))
	}
}

type result struct {
	code     int
	out, err string
}

func furrow(t *testing.T, in []byte, args ...string) result {
	var out, err strings.Builder
	code := cli.Run(t.Context(), args, cli.Streams{In: bytes.NewReader(in), Out: &out, Err: &err})
	return result{code, out.String(), err.String()}
}

func (r result) expect(t *testing.T, code int, parts ...string) {
	t.Helper()
	if r.code != code {
		t.Errorf("exit code %d, want %d\n%s%s", r.code, code, r.out, r.err)
	}
	for _, part := range parts {
		if !strings.Contains(r.out+r.err, part) {
			t.Errorf("no %q in:\n%s%s", part, r.out, r.err)
		}
	}
}
