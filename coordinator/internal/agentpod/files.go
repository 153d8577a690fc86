package agentpod

import (
	"fmt"
	"io/fs"
	"path"

	"github.com/furrow-dev/furrow/coordinator/internal/pki"
	"github.com/furrow-dev/furrow/protocol"
)

// File is an entry of machine.files, to be written with op "create". Content is a secret.
type File struct {
	Path    string
	Mode    fs.FileMode
	Content string
}

// TalosCredentials are the Talos CA and an os:reader certificate and key, as PEM.
type TalosCredentials struct {
	CA, Cert, Key []byte
}

// Bundle returns the credentials as the agent reads them.
func (c TalosCredentials) Bundle() ([]byte, error) {
	bundle := protocol.Bundle(c.Cert, c.CA, c.Key)
	if _, err := protocol.ParseBundle(bundle); err != nil {
		return nil, fmt.Errorf("check Talos reader credentials: %w", err)
	}
	return bundle, nil
}

// NodeBundle issues an agent's own credentials, as it reads them.
func NodeBundle(authority pki.Authority, node string, incarnation int) ([]byte, error) {
	pair, err := authority.NodeCertificate(node, incarnation)
	if err != nil {
		return nil, err
	}
	return protocol.Bundle(pair.CertPEM, authority.CertPEM, pair.KeyPEM), nil
}

// Files returns the agent's first credentials, for the static pod and the DaemonSet alike.
//
// Each call makes a new key, and Talos changes machine.files only by a reboot. So a config that is
// applied to a running node must keep the files that the node already has.
func Files(authority pki.Authority, node string, incarnation int, talosReader TalosCredentials) ([]File, error) {
	agent, err := NodeBundle(authority, node, incarnation)
	if err != nil {
		return nil, err
	}
	talos, err := talosReader.Bundle()
	if err != nil {
		return nil, err
	}
	return []File{
		{Path: path.Join(protocol.StateDir, protocol.AgentFile), Mode: 0o600, Content: string(agent)},
		{Path: path.Join(protocol.StateDir, protocol.TalosFile), Mode: 0o600, Content: string(talos)},
	}, nil
}
