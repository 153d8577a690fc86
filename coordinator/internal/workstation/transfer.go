package workstation

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"net/url"
	"time"

	"filippo.io/age"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/furrow-dev/furrow/coordinator/internal/kube"
	"github.com/furrow-dev/furrow/coordinator/internal/record"
	"github.com/furrow-dev/furrow/coordinator/internal/resource"
	"github.com/furrow-dev/furrow/coordinator/internal/statedir"
	"github.com/furrow-dev/furrow/coordinator/internal/store"
	"github.com/furrow-dev/furrow/coordinator/internal/talos"
)

// largestExport bounds what an import reads. A record of 1,000 nodes takes about 1 MiB.
const largestExport = 64 << 20

// export is what an export holds, inside age's encryption. The record's format covers both fields.
type export struct {
	Record  json.RawMessage `json:"record"`
	Secrets json.RawMessage `json:"secrets"`
}

// Export writes the record and the secrets, encrypted for the recipients.
func (c Cluster) Export(out io.Writer, recipients ...age.Recipient) error {
	r, recordErr := json.Marshal(c.Record)
	secrets, secretsErr := json.Marshal(c.Secrets)
	if err := errors.Join(recordErr, secretsErr); err != nil {
		return err
	}
	encrypted, err := age.Encrypt(out, recipients...)
	if err != nil {
		return err
	}
	return errors.Join(json.NewEncoder(encrypted).Encode(export{r, secrets}), encrypted.Close())
}

// Import puts an exported cluster in the state directory.
func Import(ctx context.Context, root statedir.Root, in io.Reader, identities ...age.Identity) (Cluster, error) {
	decrypted, err := age.Decrypt(in, identities...)
	if err != nil {
		return Cluster{}, InputError{fmt.Errorf("decrypt the export: %w; give the passphrase or identity that `furrow state export` was given", err)}
	}
	var (
		file export
		c    Cluster
	)
	data, err := io.ReadAll(io.LimitReader(decrypted, largestExport))
	if err == nil {
		err = json.Unmarshal(data, &file)
	}
	if err == nil {
		c.Record, err = record.Decode(file.Record)
	}
	if err == nil {
		err = json.Unmarshal(file.Secrets, &c.Secrets)
	}
	if err != nil {
		return Cluster{}, InputError{fmt.Errorf("read the export: %w; nothing was imported", err)}
	}
	return c.adopt(ctx, root)
}

// ImportFromCluster copies the record of a cluster that has pivoted into the state directory.
func ImportFromCluster(ctx context.Context, root statedir.Root, kubeconfigPath string) (Cluster, error) {
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	client, err := connect(ctx, kubeconfigPath)
	if err != nil {
		return Cluster{}, InputError{fmt.Errorf("--kubeconfig: %w; give an admin kubeconfig of the cluster that Furrow built", err)}
	}
	source, err := resource.Find(ctx, client)
	if errors.Is(err, store.ErrNotFound) {
		return Cluster{}, NotFoundError{"that cluster holds no Furrow record: it has not pivoted, or the kubeconfig is another cluster's"}
	}
	var c Cluster
	if err == nil {
		c.Record, c.Secrets, err = source.Load(ctx)
	}
	if err != nil {
		return Cluster{}, err
	}
	return c.adopt(ctx, root)
}

func connect(ctx context.Context, kubeconfigPath string) (*kube.Client, error) {
	config, err := clientcmd.BuildConfigFromFlags("", kubeconfigPath)
	if err != nil {
		return nil, err
	}
	server, err := url.Parse(config.Host)
	if err != nil {
		return nil, err
	}
	addresses, err := net.DefaultResolver.LookupNetIP(ctx, "ip4", server.Hostname())
	if err != nil {
		return nil, err
	}
	for i, address := range addresses {
		addresses[i] = address.Unmap()
	}
	return kube.FromConfig(config, func() []netip.Addr { return addresses })
}

// adopt stores a cluster that came from elsewhere, unless that would lose keys or a later record.
func (c Cluster) adopt(ctx context.Context, root statedir.Root) (_ Cluster, err error) {
	if _, err := talos.Open(c.Secrets.Talos, c.Record.Spec); err != nil {
		return c, InputError{fmt.Errorf("the keys in it are damaged: %w; nothing was imported", err)}
	}
	if c.Dir, err = root.Cluster(c.Record.Name()); err != nil {
		return c, InputError{err}
	}
	lock, err := c.Dir.Lock("state import")
	if err != nil {
		return c, err
	}
	defer lock.Release() //nolint:errcheck // the process's end releases it too

	existing, _, err := c.Dir.Store().Load(ctx)
	switch {
	case errors.Is(err, store.ErrNotFound):
	case err != nil:
		return c, err
	case existing.UID != c.Record.UID:
		return c, InputError{fmt.Errorf("%s already holds the keys of another cluster named %s: import into another --state-dir", root, c.Dir.Name)}
	case existing.Epoch > c.Record.Epoch || existing.Epoch == c.Record.Epoch && existing.Revision > c.Record.Revision:
		return c, InputError{fmt.Errorf("%s already holds a later record of %s: keep it, or import into another --state-dir", root, c.Dir.Name)}
	}
	return c, c.Dir.Store().Put(ctx, c.Record, c.Secrets)
}
