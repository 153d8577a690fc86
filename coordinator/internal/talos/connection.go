package talos

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"sync/atomic"
	"syscall"
	"time"

	cosiapi "github.com/cosi-project/runtime/api/v1alpha1"
	"github.com/cosi-project/runtime/pkg/state"
	cosiclient "github.com/cosi-project/runtime/pkg/state/protobuf/client"
	machineapi "github.com/siderolabs/talos/pkg/machinery/api/machine"
	"github.com/siderolabs/talos/pkg/machinery/constants"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/furrow-dev/furrow/coordinator/internal/snapshot"
)

// connection is one TLS connection to a node in maintenance or to one of ours. It is never made again
// once lost, so what was learned over it about the peer holds for every later call on it.
type connection struct {
	access  snapshot.TalosAccess
	tls     *tls.Conn
	grpc    *grpc.ClientConn
	machine machineapi.MachineServiceClient
	state   state.CoreState
}

// accessError says why an address gave no connection. Its text is the same from one try to the next.
type accessError struct {
	access snapshot.TalosAccess
	reason string
}

func (e *accessError) Error() string { return e.reason }

// connect dials a node directly, whatever proxy the environment names.
func (c *Cluster) connect(ctx context.Context, address netip.Addr) (*connection, error) {
	if !address.IsValid() {
		return nil, errors.New("the node has no address yet")
	}
	target := netip.AddrPortFrom(address, c.port).String()
	dialer := net.Dialer{Timeout: c.timing.connect}
	raw, err := dialer.DialContext(ctx, "tcp", target)
	if err != nil {
		return nil, classify(err)
	}
	n := &connection{}
	if n.tls, n.access, err = c.handshake(ctx, raw, address); err != nil {
		raw.Close()
		return nil, err
	}
	var used atomic.Bool
	n.grpc, err = grpc.NewClient("passthrough:///"+target,
		grpc.WithContextDialer(func(context.Context, string) (net.Conn, error) {
			if used.Swap(true) {
				return nil, errors.New("the node closed the connection")
			}
			return n.tls, nil
		}),
		grpc.WithTransportCredentials(insecure.NewCredentials()), // the dialer's connection is TLS already
		grpc.WithNoProxy(),
		grpc.WithIdleTimeout(0),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(constants.GRPCMaxMessageSize)),
	)
	if err != nil {
		raw.Close()
		return nil, err
	}
	n.machine = machineapi.NewMachineServiceClient(n.grpc)
	n.state = cosiclient.NewAdapter(cosiapi.NewStateClient(n.grpc), cosiclient.WithDisableWatchRetry())
	return n, nil
}

func (n *connection) close() {
	n.grpc.Close()
	n.tls.Close()
}

// handshake tells the kinds of peer apart by their certificate and by whether they ask for ours. Error
// text cannot: a node in maintenance and another cluster's node both have an unknown authority.
func (c *Cluster) handshake(ctx context.Context, raw net.Conn, address netip.Addr) (*tls.Conn, snapshot.TalosAccess, error) {
	ctx, cancel := context.WithTimeout(ctx, c.timing.handshake)
	defer cancel()
	var ours, maintenance bool
	conn := tls.Client(raw, &tls.Config{
		NextProtos: []string{"h2"},
		// A node in maintenance makes up its CA at each boot, so VerifyConnection does the checking.
		InsecureSkipVerify: true,
		VerifyConnection: func(s tls.ConnectionState) error {
			leaf := s.PeerCertificates[0]
			ours = leaf.CheckSignatureFrom(c.ca) == nil
			maintenance = !ours && leaf.Subject.CommonName == constants.MaintenanceServiceCommonName
			switch {
			case ours:
				return c.verify(leaf, address)
			case maintenance:
				return nil
			}
			return &accessError{snapshot.TalosForeign, fmt.Sprintf("it presents a certificate for %q that this cluster did not issue", leaf.Subject)}
		},
		GetClientCertificate: func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
			if !ours {
				return nil, &accessError{snapshot.TalosForeign, "it asks for a client certificate, and this cluster did not issue its own"}
			}
			return c.adminCertificate()
		},
	})
	if err := conn.HandshakeContext(ctx); err != nil {
		return nil, snapshot.TalosUnknown, classify(err)
	}
	if maintenance {
		return conn, snapshot.TalosMaintenance, nil
	}
	return conn, snapshot.TalosOurs, nil
}

// verify checks a certificate that our CA signed. A node issues its own at its own time, so one that
// starts in the future only shows that the clocks differ.
func (c *Cluster) verify(leaf *x509.Certificate, address netip.Addr) error {
	roots := x509.NewCertPool()
	roots.AddCert(c.ca)
	now := time.Now()
	if now.Before(leaf.NotBefore) {
		now = leaf.NotBefore
	}
	if now.After(leaf.NotAfter) {
		return fmt.Errorf("its certificate expired at %s: check its clock and this machine's", leaf.NotAfter.Format(time.RFC3339))
	}
	if _, err := leaf.Verify(x509.VerifyOptions{Roots: roots, DNSName: address.String(), CurrentTime: now}); err != nil {
		return fmt.Errorf("its certificate is from this cluster but not valid here: %w", err)
	}
	return nil
}

func classify(err error) error {
	var (
		known   *accessError
		notTLS  tls.RecordHeaderError
		network net.Error
		errno   syscall.Errno
	)
	switch {
	case errors.As(err, &known):
		return known
	case errors.As(err, &notTLS):
		return &accessError{snapshot.TalosForeign, "what answers there does not speak TLS"}
	case errors.Is(err, syscall.ECONNREFUSED):
		return &accessError{snapshot.TalosRefused, "connection refused"}
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF), errors.Is(err, syscall.ECONNRESET), errors.Is(err, syscall.EPIPE):
		return &accessError{snapshot.TalosRefused, "connection closed during the handshake"}
	case errors.As(err, &network) && network.Timeout():
		return &accessError{snapshot.TalosSilent, "no answer"}
	case errors.As(err, &errno):
		return &accessError{snapshot.TalosSilent, errno.Error()}
	}
	return err
}
