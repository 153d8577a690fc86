package spec

import (
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"strings"
)

// Proxy is the HTTP proxy through which the site reaches the internet.
type Proxy struct {
	HTTP    ProxyURL `json:"http,omitempty"`
	HTTPS   ProxyURL `json:"https,omitempty"`
	NoProxy []string `json:"noProxy,omitempty"`
}

// IsZero reports whether no proxy is set.
func (p Proxy) IsZero() bool { return p.HTTP == "" && p.HTTPS == "" }

// ProxyURL is a proxy's URL, which may hold a password.
type ProxyURL string

func (p ProxyURL) summary() string {
	u, err := url.Parse(string(p))
	if err != nil || u.User == nil {
		return string(p)
	}
	u.User = nil
	// Short enough that it confirms no guess at the password.
	return fmt.Sprintf("%s with login %.6s", u, digestOf([]byte(p)))
}

// Registries says where nodes pull images, and how they log in.
type Registries struct {
	Mirrors []Mirror       `json:"mirrors,omitempty"`
	Hosts   []RegistryHost `json:"hosts,omitempty"`
}

// Mirror sends the pulls for one registry elsewhere.
type Mirror struct {
	// Registry is host[:port], or * for all that have no mirror of their own.
	Registry  string   `json:"registry"`
	Endpoints []string `json:"endpoints"`
	// OverridePath uses an endpoint's path as it is, without /v2 after it.
	OverridePath bool `json:"overridePath,omitempty"`
	SkipFallback bool `json:"skipFallback,omitempty"`
}

// RegistryHost holds the TLS settings and the login for one registry or mirror.
type RegistryHost struct {
	Host               string    `json:"host"`
	CAFile             LocalFile `json:"caFile,omitzero"`
	CertFile           LocalFile `json:"certFile,omitzero"`
	KeyFile            LocalFile `json:"keyFile,omitzero"`
	InsecureSkipVerify bool      `json:"insecureSkipVerify,omitempty"`
	Username           string    `json:"username,omitempty"`
	PasswordFile       LocalFile `json:"passwordFile,omitzero"`
}

const hostPortPattern = domainPattern + `(?::[0-9]{1,5})?`

func proxyKeys() key {
	return block("proxy", "The HTTP proxy that nodes and Furrow's own downloads go through.",
		value("http", proxyURL(), "The proxy for http:// URLs."),
		value("https", proxyURL(), "The proxy for https:// URLs. When unset, the one for http."),
		list("noProxy", "Hosts, domains and networks to reach directly, beside the cluster's own.",
			key{scalar: lowered(matching(`(?:\*?\.)?`+hostPortPattern+`|[0-9.]+/[0-9]{1,2}`, "one host, .domain or network to each item of the list"))}))
}

func registryKeys() key {
	return block("registries", "Where nodes pull images.",
		list("mirrors", "Registries whose images come from elsewhere.", block("", "",
			value("registry", lowered(matching(`\*|`+hostPortPattern, `host[:port] with no scheme or path, or "*"`)), `The registry in the images' names, or "*" for all others.`).needed(),
			list("endpoints", "The mirrors' URLs, tried in order.", key{scalar: webURL()}).needed(),
			value("overridePath", boolean(), "Uses the endpoints' paths as they are, without adding /v2."),
			value("skipFallback", boolean(), "Never tries the registry itself."))),
		list("hosts", "TLS settings and logins, by the host that is contacted.", block("", "",
			value("host", lowered(matching(hostPortPattern, "host[:port] with no scheme or path")), "A mirror's or registry's host and port.").needed(),
			checkedFile("caFile", "A PEM file of the authority that signed the host's certificate.", checkCertificates),
			checkedFile("certFile", "A PEM file of a client certificate.", checkCertificates),
			localFile("keyFile", "A PEM file of that certificate's key."),
			value("insecureSkipVerify", boolean(), "Accepts any certificate from the host."),
			value("username", anyText(), "The user to log in as."),
			localFile("passwordFile", "A file that holds that user's password."))))
}

// choiceOr is a choice whose first word is the default, and resolves to the empty string: spelling it out is no change.
func choiceOr(choices ...string) *scalar {
	s := choice(choices...)
	return &scalar{schema: s.schema, parse: func(text string) (any, error) {
		if strings.EqualFold(text, choices[0]) {
			return "", nil
		}
		return s.parse(text)
	}}
}

func noneOr(s *scalar) *scalar {
	return textual(func(text string) (any, error) {
		if strings.EqualFold(text, None) {
			return None, nil
		}
		return s.parse(text)
	})
}

// parseWebURL never shows the text, which may hold a password.
func parseWebURL(text string) (*url.URL, error) {
	u, err := url.Parse(text)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" || strings.ContainsAny(text, " \n?#") {
		return nil, errors.New("is not a plain http:// or https:// URL; write one such as https://host.example.com:8443, with special characters %-encoded")
	}
	u.Host = strings.ToLower(u.Host)
	return u, nil
}

func webURL() *scalar {
	return textual(func(text string) (any, error) {
		u, err := parseWebURL(text)
		if err != nil {
			return nil, err
		}
		if u.User != nil {
			return nil, errors.New("holds a login; remove it (a registry's goes in registries.hosts)")
		}
		return strings.TrimRight(u.String(), "/"), nil
	})
}

func proxyURL() *scalar {
	return textual(func(text string) (any, error) {
		u, err := parseWebURL(text)
		if err != nil {
			return nil, err
		}
		if strings.Trim(u.Path, "/") != "" {
			return nil, errors.New("has a path; write the proxy's scheme, host and port only, with special characters in a password %-encoded")
		}
		u.Path = ""
		return u.String(), nil
	})
}

// hostAddress is a machine's address with the length of its network's prefix.
func hostAddress() *scalar {
	return textual(func(text string) (any, error) {
		host, _, hasLength := strings.Cut(text, "/")
		a, err := parseAddress(host)
		if err != nil {
			return nil, err
		}
		prefix, err := netip.ParsePrefix(text)
		switch {
		case !hasLength:
			return nil, fmt.Errorf("%s has no prefix length; add the network's, as in %[1]s/24", a)
		case err != nil || prefix.Bits() < 8 || prefix.Bits() > 30:
			return nil, fmt.Errorf("%s has no usable prefix length; write the network's, from /8 to /30", quote(text))
		case a == prefix.Masked().Addr() || !prefix.Contains(a.Next()):
			return nil, fmt.Errorf("%s is the first or last address of its network; write one between them", prefix)
		}
		return prefix, nil
	})
}

func mac() *scalar {
	return textual(func(text string) (any, error) {
		a, err := net.ParseMAC(text)
		switch {
		case err != nil || len(a) != 6:
			return nil, fmt.Errorf("%s is not a MAC address; write six pairs of hexadecimal digits, such as 02:00:00:00:00:01", quote(text))
		case a[0]&1 == 1 || a.String() == "00:00:00:00:00:00":
			return nil, fmt.Errorf("%s is a multicast or empty address; write one whose first pair is even, such as 02", a)
		}
		return a.String(), nil
	})
}

func checkCertificates(content []byte) error {
	found := false
	for block, rest := pem.Decode(content); block != nil; block, rest = pem.Decode(rest) {
		if block.Type != "CERTIFICATE" {
			return fmt.Errorf("holds a %s; keep only certificates in it", quote(block.Type))
		}
		if _, err := x509.ParseCertificate(block.Bytes); err != nil {
			return fmt.Errorf("holds a damaged certificate (%w); export it again", err)
		}
		found = true
	}
	if !found {
		return errors.New("holds no PEM certificate; convert it with `openssl x509 -inform der`, or name another file")
	}
	return nil
}
