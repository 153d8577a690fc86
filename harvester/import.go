package harvester

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// DefaultSchematic is the Image Factory's schematic with iscsi-tools, qemu-guest-agent and util-linux-tools.
const DefaultSchematic = "88d1f7a5c4f1d3aba7df787c448c1d3d008ed29cfb34af53fa0df4336a56040b"

// Platform is a flavour of Talos's disk image.
type Platform string

// The platforms. Only NoCloud reads a static address from its VM.
const (
	Metal   Platform = "metal"
	NoCloud Platform = "nocloud"
)

// ImageSource is the image that new VMs are made from.
type ImageSource struct {
	// Reference is written as Target.Image is.
	Reference string `json:"reference"`
	// URL is set for an image that Furrow imports, as Reference, unless its namespace has that file already.
	URL string `json:"url,omitempty"`
}

// FactoryImage is the Image Factory's disk image, to be kept in a namespace. An empty schematic is the default one.
func FactoryImage(namespace, version, schematic string, platform Platform) ImageSource {
	url := fmt.Sprintf("https://factory.talos.dev/image/%s/%s/%s-amd64.qcow2", cmp.Or(schematic, DefaultSchematic), version, platform)
	// Up to Harvester 1.7 the name is also in that of a storage class, so it must differ between namespaces.
	sum := sha256.Sum256([]byte(namespace + " " + url))
	name := fmt.Sprintf("talos-%s-%s-%x", strings.ReplaceAll(strings.ToLower(version), ".", "-"), platform, sum[:4])
	return ImageSource{Reference: namespace + "/" + name, URL: url}
}

// UseImage takes the place of the target's image in all that follows, a running Observe included.
func (c *Client) UseImage(source ImageSource) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if source != c.image {
		c.image = source
		close(c.imageChanged)
		c.imageChanged = make(chan struct{})
	}
}

// imageInUse also returns a channel that is closed when it no longer is.
func (c *Client) imageInUse() (ImageSource, <-chan struct{}) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.image, c.imageChanged
}

// describeDownload prefers an image that is ready, whoever imported it, and then the one of our name.
func (t Target) describeDownload(source ImageSource, images []imageObject) Image {
	namespace, _ := t.locate(source.Reference)
	missing := Image{Known: true, Importable: true, Name: t.qualify(source.Reference), URL: source.URL}
	var usable []Image
	for i := range images {
		o := &images[i]
		image := o.describe()
		image.Importable = true
		switch ours := image.Name == missing.Name; {
		case ours && o.Spec.URL != source.URL:
			image.Imported, image.Failed, image.FailureReason = false, true, "an image of another file has its name"
			missing = image
		case o.Namespace != namespace || o.Spec.URL != source.URL || o.DeletionTimestamp != nil:
		case image.Imported:
			return image
		case ours && image.Failed:
			missing = image
		case ours:
			usable = slices.Insert(usable, 0, image)
		case !image.Failed:
			usable = append(usable, image)
		}
	}
	return append(usable, missing)[0]
}

// ImportImage has Harvester download the image in use, unless it has it or is at it. It does not wait.
// The image belongs to no cluster: this needs neither a cluster UID nor the Lease, any number of
// processes may call it at once, and Destroy leaves the image.
func (c *Client) ImportImage(ctx context.Context) error {
	source, _ := c.imageInUse()
	if err := c.importImage(ctx, source); err != nil {
		return fmt.Errorf("import image %s: %w", source.Reference, err)
	}
	return nil
}

func (c *Client) importImage(ctx context.Context, source ImageSource) error {
	if source.URL == "" {
		return permanentf("it has no URL")
	}
	if image, err := c.readImage(ctx, source); err != nil || image.Found {
		return err
	}
	namespace, name := c.target.locate(source.Reference)
	body, err := json.Marshal(members{
		"apiVersion": "harvesterhci.io/v1beta1", "kind": "VirtualMachineImage",
		"metadata": metav1.ObjectMeta{Namespace: namespace, Name: name, Labels: map[string]string{
			labelCreator: creator, labelImageType: "raw_qcow2", "harvesterhci.io/os-type": "linux",
		}},
		// The factory builds an image before it answers, which can outlast several of Harvester's attempts.
		"spec": members{"displayName": name, "sourceType": "download", "url": source.URL, "retry": 10},
	})
	if err != nil {
		return err
	}
	err = c.call(ctx, "create", kindImage, func(ctx context.Context) error {
		return c.request("POST", query{kind: kindImage, namespace: namespace}).Body(body).Do(ctx).Error()
	})
	if apierrors.IsAlreadyExists(err) || apierrors.IsConflict(err) || isRefusal(err) {
		// When another process has got there first, the webhook refuses the display name.
		if image, _ := c.readImage(ctx, source); image.Found {
			return nil
		}
	}
	return err
}

func (c *Client) readImage(ctx context.Context, source ImageSource) (Image, error) {
	images, err := list[imageObject](ctx, c, c.target.beside(kindImage, source.Reference))
	return c.target.describeImage(source, images), err
}
