package addons

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/furrow-dev/furrow/coordinator/internal/spec"
)

// platformShape is the part of the shape that Butler's platform needs.
type platformShape struct {
	Platform, CAPI, CiliumGateway bool

	Addons    spec.PlatformAddons
	Tenancy   spec.Tenancy
	Harvester spec.Harvester

	ConsoleHost string
	// ControllerImage is nil for the chart's own.
	ControllerImage *image
	NetworkPoolName string
	// NetworkPool is the object's spec, or nil for none.
	NetworkPool *spec.NetworkPool
}

// image is an image as the controller's chart takes it.
type image struct {
	Repository string `json:"repository,omitempty"`
	Tag        string `json:"tag,omitempty"`
}

func platformOf(s spec.Spec) platformShape {
	wanted := s.HasPlatform()
	p := platformShape{
		Platform: wanted, CAPI: wanted && s.Addons.CAPI.Wanted(), CiliumGateway: wanted && s.ControlPlaneExposure.Mode == "Gateway",
		Addons: s.Addons.PlatformAddons, Tenancy: s.Tenancy, Harvester: s.ProviderConfig.Harvester,
		ConsoleHost:     cmp.Or(s.Addons.Console.Ingress.Host, "butler."+s.Cluster.Name+".local"),
		ControllerImage: controllerImage(s.Addons.ButlerController),
		NetworkPoolName: cmp.Or(s.NetworkPool.Name, s.Cluster.Name+"-underlay"),
	}
	if pool := s.NetworkPool; pool.CIDR.IsValid() {
		pool.Name = ""
		if !pool.TenantAllocation.Start.IsValid() {
			pool.TenantAllocation = spec.TenantAllocation{} // Butler takes no shares without a range
		}
		p.NetworkPool = &pool
	}
	return p
}

// controllerImage keeps a tag that is written into the image's name, unless a version is given. The
// chart joins the two with a colon, so a digest is split at its own.
func controllerImage(c spec.Component) *image {
	if c.Image == "" && c.Version == "" {
		return nil
	}
	repository, tag := c.Image, ""
	if colon := strings.LastIndex(c.Image, ":"); colon > strings.LastIndex(c.Image, "/") {
		repository, tag = c.Image[:colon], c.Image[colon+1:]
	}
	if strings.Contains(repository, "@") {
		return &image{repository, tag}
	}
	return &image{repository, cmp.Or(c.Version, tag)}
}

// Advice returns lines that tell a user how to start with what was installed.
func Advice(s spec.Spec) []string {
	if !s.HasPlatform() || !s.Addons.Console.Wanted() {
		return nil
	}
	where := "kubectl -n butler-system port-forward service/butler-console-frontend 8080:80"
	if ingress := s.Addons.Console.Ingress; ingress.Enabled {
		scheme := "http"
		if ingress.TLS {
			scheme = "https"
		}
		where = fmt.Sprintf("%s://%s, once that name leads to the ingress", scheme, platformOf(s).ConsoleHost)
	}
	return []string{
		"Butler's console: " + where,
		"Its password for admin: kubectl -n butler-system get secret butler-console-admin -o jsonpath='{.data.admin-password}' | base64 -d",
	}
}
