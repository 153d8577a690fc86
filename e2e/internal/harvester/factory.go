package harvester

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"time"

	"github.com/furrow-dev/furrow/e2e/internal/factory"
	"github.com/furrow-dev/furrow/e2e/internal/faults"
	"github.com/furrow-dev/furrow/e2e/internal/machine"
)

const (
	factoryHost    = "factory.talos.dev"
	guideSchematic = "dc7b152cb3ea99b821fcb7340ce7168313ce393d663740b791c36f6e95fc8586"
	// rejected is the target of the image-compressed fault under which compressed files fail to import.
	rejected = "rejected"
)

// imageFile is what is found at an image's URL.
type imageFile struct {
	size, virtualSize int64
	// system is what boots from a disk that holds the file. It is nil when nothing does.
	system *machine.Image
}

func guideImageURL(set faults.Set) string {
	suffix := "qcow2"
	if set.Has(faults.ImageISO, "") {
		suffix = "iso"
	} else if len(set.Targets(faults.ImageCompressed)) > 0 {
		suffix = "raw.xz"
	}
	return "https://" + factoryHost + "/image/" + guideSchematic + "/v1.12.1/metal-amd64." + suffix
}

// inspect finds out what is at a URL. The Image Factory's files are known; any other is asked for, and is
// taken not to be Talos.
func (c *controller) inspect(ctx context.Context, address string) (imageFile, error) {
	parsed, err := url.Parse(address)
	if err != nil {
		return imageFile{}, err
	}
	if parsed.Host != factoryHost {
		size, err := c.head(ctx, address)
		return imageFile{size: size, virtualSize: size}, err
	}
	parts := regexp.MustCompile(`^/image/([0-9a-f]{64})/(v1\.\d+\.\d+)/(metal|nocloud)-amd64\.(qcow2|raw|iso|raw\.xz|raw\.zst|raw\.gz)$`).FindStringSubmatch(parsed.Path)
	if parts == nil {
		return imageFile{}, statusCodeError(http.StatusNotFound, address)
	}
	extensions, known := factory.Extensions(parts[1])
	if !known {
		return imageFile{}, statusCodeError(http.StatusNotFound, address)
	}
	const diskSize = 4244 * mib
	system := &machine.Image{TalosVersion: parts[2], Schematic: parts[1], Extensions: extensions, Platform: parts[3]}
	switch parts[4] {
	case "qcow2":
		return imageFile{size: 212 * mib, virtualSize: diskSize, system: system}, nil
	case "raw":
		return imageFile{size: diskSize, virtualSize: diskSize, system: system}, nil
	case "iso":
		return imageFile{size: 306 * mib, virtualSize: 306 * mib}, nil
	default: // copied byte for byte, never unpacked
		return imageFile{size: 191*mib + 308, virtualSize: 191*mib + 308}, nil
	}
}

func statusCodeError(code int, address string) error {
	return fmt.Errorf("got %d status code from %s", code, address)
}

func (c *controller) head(ctx context.Context, address string) (int64, error) {
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(c.config.PublicRoots)
	web := &http.Client{Timeout: 15 * time.Second, Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}, DisableKeepAlives: true}}
	request, err := http.NewRequestWithContext(ctx, http.MethodHead, address, nil)
	if err != nil {
		return 0, err
	}
	response, err := web.Do(request)
	if err != nil {
		return 0, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return 0, statusCodeError(response.StatusCode, address)
	}
	return max(response.ContentLength, 0), nil
}
