package harvester

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"go.etcd.io/etcd/server/v3/embed"
	"k8s.io/client-go/rest"

	"github.com/furrow-dev/furrow/e2e/internal/authority"
)

const (
	// adminName is who the stand-in's controllers act as, and userName who the kubeconfig belongs to.
	adminName = "system:serviceaccount:harvester-system:harvester"
	userName  = "user-7kq2x"
	loopback  = "127.0.0.1"
)

// apiServer is a kube-apiserver on loopback, which only the proxy exposes.
type apiServer struct {
	url       *url.URL
	ca        *authority.Pair
	etcdURL   string
	userToken string
	admin     *client
}

func startAPIServer(ctx context.Context, config Config, running *sync.WaitGroup) (*apiServer, error) {
	dir := filepath.Join(config.Dir, "harvester")
	etcdURL, err := startEtcd(ctx, dir, config.LogDir, running)
	if err != nil {
		return nil, fmt.Errorf("start Harvester's etcd: %w", err)
	}
	server, err := newAPIServer(dir)
	if err != nil {
		return nil, fmt.Errorf("prepare Harvester's API server: %w", err)
	}
	server.etcdURL = etcdURL
	output, err := os.Create(filepath.Join(config.LogDir, "harvester-apiserver.log"))
	if err != nil {
		return nil, fmt.Errorf("start Harvester's API server: %w", err)
	}
	defer output.Close()

	cmd := exec.CommandContext(ctx, config.APIServer,
		"--etcd-servers="+etcdURL, "--bind-address="+loopback, "--secure-port="+server.url.Port(),
		"--advertise-address="+loopback, "--endpoint-reconciler-type=none", "--service-cluster-ip-range=10.53.0.0/16",
		"--tls-cert-file=serving.crt", "--tls-private-key-file=serving.key", "--token-auth-file=tokens.csv",
		"--service-account-issuer=https://kubernetes.default.svc", "--service-account-key-file=serving.key",
		"--service-account-signing-key-file=serving.key", "--authorization-mode=RBAC",
		"--enable-priority-and-fairness=false", "--profiling=false",
		// These three wait for controllers that do not run here.
		"--disable-admission-plugins=ServiceAccount,TaintNodesByCondition,ResourceQuota")
	cmd.Dir, cmd.Stdout, cmd.Stderr = dir, output, output
	if err := cmd.Start(); err != nil {
		return nil, fmt.Errorf("start Harvester's API server: %w", err)
	}
	alive, died := context.WithCancelCause(ctx)
	running.Go(func() { died(fmt.Errorf("it ended, see %s: %w", output.Name(), cmd.Wait())) })
	return server, await(alive, "Harvester's API server", func() error {
		_, err := server.admin.do(alive, server.admin.rest.Get().AbsPath("/readyz"))
		return err
	})
}

// newAPIServer picks a port, and writes the certificate and tokens to dir.
func newAPIServer(dir string) (*apiServer, error) {
	port, err := net.Listen("tcp4", loopback+":0")
	if err != nil {
		return nil, err
	}
	defer port.Close()
	server := &apiServer{
		url:       &url.URL{Scheme: "https", Host: port.Addr().String()},
		userToken: "kubeconfig-" + userName + ":" + strings.ToLower(rand.Text()),
	}
	if server.ca, err = authority.New("rke2-server-ca"); err != nil {
		return nil, err
	}
	serving, err := server.ca.Issue(net.ParseIP(loopback))
	if err != nil {
		return nil, err
	}
	adminToken := rand.Text()
	tokens := fmt.Appendf(nil, "%s,%s,1,system:masters\n%s,%s,2\n", adminToken, adminName, server.userToken, userName)
	server.admin, err = newClient(&rest.Config{
		Host: server.url.String(), BearerToken: adminToken, TLSClientConfig: rest.TLSClientConfig{CAData: server.ca.CertPEM},
	})
	return server, errors.Join(err, os.WriteFile(filepath.Join(dir, "tokens.csv"), tokens, 0o600),
		serving.Write(filepath.Join(dir, "serving.crt"), filepath.Join(dir, "serving.key")))
}

func startEtcd(ctx context.Context, dir, logDir string, running *sync.WaitGroup) (string, error) {
	anyPort := []url.URL{{Scheme: "http", Host: loopback + ":0"}}
	config := embed.NewConfig()
	config.Dir = filepath.Join(dir, "etcd")
	config.ListenClientUrls, config.ListenPeerUrls = anyPort, anyPort
	config.LogLevel, config.LogOutputs = "error", []string{filepath.Join(logDir, "harvester-etcd.log")}
	config.UnsafeNoFsync, config.EnableGRPCGateway = true, false
	config.TickMs, config.ElectionMs = 50, 250
	etcd, err := embed.StartEtcd(config)
	if err != nil {
		return "", err
	}
	running.Go(func() {
		<-ctx.Done()
		etcd.Close()
	})
	return "http://" + etcd.Clients[0].Addr().String(), nil
}

// await calls ready until it succeeds, for two minutes at most.
func await(ctx context.Context, what string, ready func() error) error {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Minute)
	defer cancel()
	for {
		err := ready()
		if err == nil {
			return nil
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("wait for %s: %w (last seen: %w)", what, context.Cause(ctx), err)
		case <-time.After(50 * time.Millisecond):
		}
	}
}
