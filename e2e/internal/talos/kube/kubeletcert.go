package kube

import (
	"context"
	"crypto/x509/pkix"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/siderolabs/talos/pkg/machinery/constants"
	certificatesv1 "k8s.io/api/certificates/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/certificate/csr"
	"k8s.io/client-go/util/keyutil"
)

const nodeUserPrefix = "system:node:"

// forgetOtherName removes a certificate that kubelet got under an earlier hostname.
func (k *Kubernetes) forgetOtherName(name string) error {
	held, _ := cert.CertsFromFile(kubeletCertificate) // there may be none
	if len(held) == 0 || held[0].Subject.CommonName == nodeUserPrefix+name {
		return nil
	}
	return errors.Join(os.RemoveAll(constants.KubeletPKIDir), os.RemoveAll(constants.KubeletKubeconfig))
}

// hastenBootstrap spares the fast profile kubelet's back-offs, which reach half a minute while there is
// no API. It makes kubelet's certificate request, with kubelet's token, as soon as that can succeed,
// and then has kubelet started afresh. Pods are not disturbed.
func (k *Kubernetes) hastenBootstrap(ctx context.Context, spec kubeletSpec, renew chan<- struct{}) {
	if _, err := os.Stat(kubeletCertificate); err == nil || !k.sys.Timing.Fast {
		return
	}
	if k.sys.Retry(ctx, "k8s.KubeletServiceController", k.sys.Timing.Retry, func() error { return requestCertificate(ctx, spec) }) {
		renew <- struct{}{}
	}
}

func requestCertificate(ctx context.Context, spec kubeletSpec) error {
	if _, err := os.Stat(kubeletCertificate); err == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	client, err := kubernetes.NewForConfig(&rest.Config{
		Host: spec.Server, BearerToken: spec.Token, TLSClientConfig: rest.TLSClientConfig{CAData: []byte(spec.Roots)},
	})
	if err != nil {
		return err
	}
	if err := client.Discovery().RESTClient().Get().AbsPath("/version").Timeout(requestTimeout).MaxRetries(0).Do(ctx).Error(); err != nil {
		return errors.New("the API does not yet accept the bootstrap token")
	}

	keyPEM, err := keyutil.MakeEllipticPrivateKeyPEM()
	if err != nil {
		return err
	}
	key, err := keyutil.ParsePrivateKeyPEM(keyPEM)
	if err != nil {
		return err
	}
	request, err := cert.MakeCSR(key, &pkix.Name{CommonName: nodeUserPrefix + spec.Name, Organization: []string{"system:nodes"}}, nil, nil)
	if err != nil {
		return err
	}
	name, uid, err := csr.RequestCertificateWithContext(ctx, client, request, "", certificatesv1.KubeAPIServerClientKubeletSignerName, nil,
		[]certificatesv1.KeyUsage{certificatesv1.UsageDigitalSignature, certificatesv1.UsageClientAuth}, key)
	if err != nil {
		return err
	}
	signed, err := csr.WaitForCertificate(ctx, client, name, uid)
	if err != nil {
		return fmt.Errorf("wait for certificate %s: %w", name, err)
	}
	return installCertificate(append(signed, keyPEM...))
}

// installCertificate yields to a certificate that kubelet has got meanwhile. Both are often signed in the
// same second, and client-go's store names its files by the second, so it would have both write one file.
func installCertificate(pair []byte) error {
	const file = constants.KubeletPKIDir + "/kubelet-client-first.pem"
	if err := errors.Join(os.MkdirAll(constants.KubeletPKIDir, 0o755), os.WriteFile(file, pair, 0o600)); err != nil {
		return err
	}
	if err := os.Symlink(file, kubeletCertificate); !errors.Is(err, os.ErrExist) {
		return err
	}
	return nil
}
