package spec

import (
	"errors"
	"fmt"
	"math"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// scalar is a type of single value. YAML's own typing is ignored, so quotes never matter.
type scalar struct {
	// parse turns trimmed, non-empty text into a value that encodes as JSON. Its error gives the cause and the fix.
	parse  func(text string) (any, error)
	schema schemaNode
}

func textual(parse func(text string) (any, error)) *scalar {
	return &scalar{parse: parse, schema: schemaNode{Type: "string"}}
}

func anyText() *scalar { return textual(func(text string) (any, error) { return text, nil }) }

// matching accepts text that matches the pattern; want describes such text.
func matching(pattern, want string) *scalar {
	re := regexp.MustCompile("^(?:" + pattern + ")$")
	s := textual(func(text string) (any, error) {
		if re.MatchString(text) {
			return text, nil
		}
		if lower := strings.ToLower(text); re.MatchString(lower) {
			return nil, fmt.Errorf("%s has capital letters, which Kubernetes forbids in names; write %s", quote(text), quote(lower))
		}
		return nil, fmt.Errorf("%s is not valid here; write %s", quote(text), want)
	})
	s.schema.Pattern = re.String()
	return s
}

// lowered lowers the case of text before s reads it, for values in which case has no meaning.
func lowered(s *scalar) *scalar {
	return &scalar{schema: s.schema, parse: func(text string) (any, error) { return s.parse(strings.ToLower(text)) }}
}

func choice(choices ...string) *scalar {
	s := textual(func(text string) (any, error) {
		if i := slices.IndexFunc(choices, func(c string) bool { return strings.EqualFold(c, text) }); i >= 0 {
			return choices[i], nil
		}
		if near := nearest(text, choices); near != "" {
			return nil, fmt.Errorf("%s is not supported; did you mean %s?", quote(text), near)
		}
		return nil, fmt.Errorf("%s is not supported; write %s", quote(text), strings.Join(choices, " or "))
	})
	s.schema.Enum = choices
	return s
}

func boolean() *scalar {
	return &scalar{schema: schemaNode{Type: "boolean"}, parse: func(text string) (any, error) {
		switch strings.ToLower(text) {
		case "true", "yes", "on", "y", "1":
			return true, nil
		case "false", "no", "off", "n", "0":
			return false, nil
		}
		return nil, fmt.Errorf("%s is neither true nor false; write one of the two", quote(text))
	}}
}

// unit is what a size is counted in.
type unit struct {
	name string
	mib  float64
}

func integer(low, high int) *scalar { return size(low, high, unit{}) }

func size(low, high int, u unit) *scalar {
	// Two decimals at most: 8.000 is eight thousand in much of the world.
	whole := regexp.MustCompile(`^([+-]?(?:0|[1-9][0-9_]*))(?:\.0{1,2})?$`)
	return &scalar{schema: schemaNode{Type: "integer", Minimum: &low, Maximum: &high}, parse: func(text string) (any, error) {
		match := whole.FindStringSubmatch(text)
		if match == nil {
			return nil, notWhole(text, u)
		}
		n, err := strconv.Atoi(strings.ReplaceAll(match[1], "_", ""))
		if err != nil || n < low || n > high {
			return nil, fmt.Errorf("%s is out of range; write a number from %d to %s", quote(text), low, trim(strconv.Itoa(high)+" "+u.name))
		}
		return n, nil
	}}
}

func notWhole(text string, u unit) error {
	if len(text) > 1 && text[0] == '0' && strings.Trim(text, "0123456789") == "" {
		return fmt.Errorf("%s starts with 0, which some YAML readers take for octal; remove the leading zeros", quote(text))
	}
	number := strings.TrimRight(strings.ToLower(text), "mgtib ")
	suffix := strings.TrimSuffix(strings.TrimSuffix(trim(strings.ToLower(text)[len(number):]), "b"), "i")
	amount, err := strconv.ParseFloat(number, 64)
	if mib := map[string]float64{"m": 1, "g": 1 << 10, "t": 1 << 20}[suffix]; err == nil && mib > 0 && u.mib > 0 {
		return fmt.Errorf("%s has a unit, but this key is a plain number of %s; write %.0f", quote(text), u.name, math.Ceil(amount*mib/u.mib))
	}
	return fmt.Errorf("%s is not a whole number; write digits only, with no unit or separator", quote(text))
}

// orZero also accepts 0, which Butler's files use for "unset".
func orZero(s *scalar) *scalar {
	schema := schemaNode{AnyOf: []schemaNode{s.schema, {Const: new(0)}}}
	return &scalar{schema: schema, parse: func(text string) (any, error) {
		if text == "0" {
			return 0, nil
		}
		return s.parse(text)
	}}
}

func duration(least time.Duration) *scalar {
	return textual(func(text string) (any, error) {
		d, err := time.ParseDuration(strings.ToLower(strings.ReplaceAll(text, " ", "")))
		if err != nil {
			return nil, fmt.Errorf("%s is not a duration; write a number with the unit s, m or h, such as 90s or 1h30m", quote(text))
		}
		if d < least {
			return nil, fmt.Errorf("%s is too short; write %s or more", quote(text), least)
		}
		return Duration(d), nil
	})
}

func address() *scalar { return textual(func(text string) (any, error) { return parseAddress(text) }) }

func parseAddress(text string) (netip.Addr, error) {
	if prefix, err := netip.ParsePrefix(text); err == nil {
		return netip.Addr{}, fmt.Errorf("%s has a prefix length, but this key is one address; write %s", quote(text), prefix.Addr())
	}
	a, err := netip.ParseAddr(text)
	switch {
	case err != nil:
		return a, fmt.Errorf("%s is not an IPv4 address; write four numbers from 0 to 255 without leading zeros, such as 192.0.2.10", quote(text))
	case !a.Is4():
		return a, fmt.Errorf("%s is IPv6, which is not supported; write an IPv4 address", quote(text))
	case !a.IsGlobalUnicast() || a.As4()[0] == 0:
		return a, fmt.Errorf("%s is a loopback, link-local, multicast or reserved address; write one that other machines can reach", a)
	}
	return a, nil
}

func addressRange() *scalar {
	return textual(func(text string) (any, error) {
		first, last, found := strings.Cut(text, "-")
		if !found {
			return nil, fmt.Errorf("%s is not a range; write two addresses with a dash, such as 192.0.2.10-192.0.2.20", quote(text))
		}
		start, err := parseAddress(trim(first))
		if err != nil {
			return nil, err
		}
		end, err := parseAddress(trim(last))
		return Range{Start: start, End: end}, err
	})
}

func network(shortest, longest int) *scalar {
	return textual(func(text string) (any, error) {
		prefix, err := netip.ParsePrefix(text)
		switch {
		case err != nil || !prefix.Addr().Is4():
			return nil, fmt.Errorf("%s is not an IPv4 network; write an address and a prefix length, such as 10.244.0.0/16", quote(text))
		case prefix.Bits() < shortest || prefix.Bits() > longest:
			return nil, fmt.Errorf("%s is too large or too small; use a prefix length from /%d to /%d", prefix, shortest, longest)
		case prefix != prefix.Masked():
			return nil, fmt.Errorf("%s is not the start of its network; write %s", prefix, prefix.Masked())
		case !prefix.Addr().IsGlobalUnicast():
			return nil, fmt.Errorf("%s is a loopback, link-local, multicast or reserved network; use a private one", prefix)
		}
		return prefix, nil
	})
}

const (
	labelPattern  = `[a-z0-9](?:[a-z0-9-]{0,61}[a-z0-9])?`
	domainPattern = labelPattern + `(?:\.` + labelPattern + `)*`
)

func label() *scalar {
	return matching(labelPattern, "at most 63 lower-case letters, digits and dashes, with no dash at either end")
}

func objectName() *scalar {
	return matching(domainPattern, "a Kubernetes object's name: lower-case letters, digits, dashes and dots")
}

func reference() *scalar {
	return matching("(?:"+labelPattern+"/)?"+domainPattern, "namespace/name, with the object's name as kubectl shows it and not its display name")
}

func host() *scalar {
	name := lowered(matching(domainPattern+`\.?`, "one host name or IP address, with no scheme or port"))
	return textual(func(text string) (any, error) {
		if a, err := netip.ParseAddr(text); err == nil && a.Zone() == "" {
			return a, nil
		}
		return name.parse(text)
	})
}

// version accepts major.minor.patch with a minor from oldest to newest, and writes it after the prefix.
func version(product, prefix string, oldest, newest int, example string) *scalar {
	re := regexp.MustCompile(`^[vV]?((0|[1-9][0-9]{0,3})\.(0|[1-9][0-9]{0,3})\.(?:0|[1-9][0-9]{0,3}))$`)
	supported := fmt.Sprintf("1.%d.x", oldest)
	if newest > oldest {
		supported += fmt.Sprintf(" to 1.%d.x", newest)
	}
	s := textual(func(text string) (any, error) {
		match := re.FindStringSubmatch(text)
		if match == nil {
			return nil, fmt.Errorf("%s is not a release of %s; write all three numbers of a %s release, such as %s", quote(text), product, supported, example)
		}
		if minor, err := strconv.Atoi(match[3]); err != nil || match[2] != "1" || minor < oldest || minor > newest {
			return nil, fmt.Errorf("%s %s is not supported; use %s, such as %s", product, text, supported, example)
		}
		return prefix + match[1], nil
	})
	s.schema.Pattern = re.String()
	return s
}

// checkText refuses what no value may hold. It never shows the text, which may be a password.
func checkText(text string) error {
	switch {
	case len(text) > maxTextBytes:
		return fmt.Errorf("longer than %d bytes; check for a missing quote", maxTextBytes)
	case strings.ContainsRune(text, '\uFFFD'):
		return errors.New("holds bytes that are not UTF-8; save the file as UTF-8")
	case strings.IndexAny(text, "“”‘’„") == 0:
		return errors.New(`is in curly quotes, which YAML takes as part of the value; use straight quotes (") or none`)
	case strings.ContainsFunc(text, func(c rune) bool { return !strconv.IsGraphic(c) && c != '\n' }):
		return errors.New("holds an invisible character; type the value again")
	}
	return nil
}
