package diagnosis

import (
	"slices"
	"strings"
)

// pullCause is one way in which a pull fails.
type pullCause struct {
	// signs are containerd's words for it. None is a bare number, which a digest or a port could hold.
	signs []string
	// what follows the registry's name.
	what, remedy string
	// lasting is true when a retry cannot mend it.
	lasting bool
}

func causeOfPull(message string) pullCause {
	causes := []pullCause{
		{
			[]string{"x509:"}, "has a certificate that the node does not trust (x509)",
			"Exempt the registry from any proxy that inspects TLS, or give the nodes that proxy's CA.", true,
		},
		{
			[]string{"too many requests", "toomanyrequests"}, "limits the rate of pulls (429)",
			"Wait for the limit to pass, or give the nodes a login or a mirror for the registry.", false,
		},
		{
			[]string{"401 unauthorized", "403 forbidden", "pull access denied", "authorization failed"}, "wants credentials (401 or 403)",
			"Let the nodes pull the image without a login, or give them one. A registry may also answer so for a name that it lacks.", true,
		},
		{
			[]string{": not found", "404 not found", "manifest unknown"}, "does not have it (404)",
			"Check the version in the cluster file, and that any mirror on the way has the image.", true,
		},
		{
			[]string{"lookup "}, "cannot be looked up in DNS",
			"Check that the nodes' resolvers know the registry's name.", false,
		},
		{
			[]string{"timeout", "timed out", "deadline exceeded"}, "does not answer (timeout)",
			"Open port 443 from the nodes' network to the registry, or give them a mirror that they can reach.", false,
		},
		{
			[]string{"connection refused", "no route to host", "network is unreachable"}, "cannot be reached",
			"Open the way from the nodes' network to the registry, or give them a mirror that they can reach.", false,
		},
	}
	message = strings.ToLower(message)
	for _, cause := range causes {
		if slices.ContainsFunc(cause.signs, func(sign string) bool { return strings.Contains(message, sign) }) {
			return cause
		}
	}
	return pullCause{
		what:   "has not delivered it; the evidence leaves open whether it is slow, unreachable or refuses",
		remedy: "Look for the pull's error in `talosctl dmesg` on the node, or in the pod's events.",
	}
}
