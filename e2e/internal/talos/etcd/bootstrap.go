package etcd

import (
	"crypto/sha256"
	"fmt"
	"os"

	"github.com/siderolabs/talos/pkg/machinery/constants"
	"go.etcd.io/etcd/etcdutl/v3/snapshot"
	"go.uber.org/zap"

	"github.com/furrow-dev/furrow/e2e/internal/events"
	"github.com/furrow-dev/furrow/e2e/internal/talos/system"
)

// recordBootstrap logs the bootstrap, and a split if another VM was bootstrapped with the same authority.
func (m *Member) recordBootstrap(start Start) {
	cluster := fmt.Sprintf("cluster %.6x", sha256.Sum256(m.sys.Config.Get().Cluster().Etcd().CA().Crt))
	if start.Recover {
		m.sys.Record("etcd-recovered", cluster)
		return
	}
	const name = "etcd-bootstrapped"
	m.sys.Record(name, cluster)
	past, err := events.Read(m.sys.Path(system.LabDir))
	m.sys.Logs.Report(controller, err)
	for _, event := range past {
		if event.Name == name && event.Detail == cluster && event.Subject != m.sys.Machine.Name {
			m.sys.Record("etcd-split", event.Subject+" was bootstrapped too")
			return
		}
	}
}

// restore fills the data directory from the snapshot that EtcdRecover uploaded.
func (m *Member) restore(skipHashCheck bool) error {
	file := m.sys.Path(constants.EtcdRecoverySnapshotPath)
	err := snapshot.NewV3(zap.NewNop()).Restore(snapshot.RestoreConfig{
		SnapshotPath: file, Name: m.sys.NodeName(), OutputDataDir: m.sys.Path(constants.EtcdDataPath),
		PeerURLs: m.peerURLs(), InitialCluster: m.aloneCluster(), SkipHashCheck: skipHashCheck,
	})
	if err != nil {
		return fmt.Errorf("error recovering from the snapshot: %w", err)
	}
	return os.Remove(file)
}
