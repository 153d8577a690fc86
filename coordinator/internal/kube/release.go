package kube

import (
	"strconv"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/furrow-dev/furrow/coordinator/internal/snapshot"
)

const (
	digestLabel   = "furrow.dev/digest"
	revisionLabel = "furrow.dev/revision"
)

// ReleaseLabels returns the Helm labels that mark one revision of a release as Furrow's. They name the
// revision because Helm copies labels to later ones, whoever writes them.
func ReleaseLabels(digest string, revision int) map[string]string {
	return map[string]string{digestLabel: digest, revisionLabel: strconv.Itoa(revision)}
}

// ReleaseDigest returns the digest in a revision's labels, or "" if somebody else wrote the revision.
func ReleaseDigest(labels map[string]string, revision int) string {
	if labels[revisionLabel] != strconv.Itoa(revision) {
		return ""
	}
	return labels[digestLabel]
}

// revision is one revision of the release whose namespace/name is key.
type revision struct {
	key string
	snapshot.Release
}

// summariseRevision reads the labels of one of Helm's Secrets. Its data, which holds the whole chart
// and any secret values, is never fetched.
func summariseRevision(secret *metav1.PartialObjectMetadata) (revision, bool) {
	labels := secret.Labels
	number, err := strconv.Atoi(labels["version"])
	if err != nil || labels["name"] == "" {
		return revision{}, false
	}
	updated := secret.CreationTimestamp.Time
	// A new revision can inherit an older one's modifiedAt.
	if seconds, err := strconv.ParseInt(labels["modifiedAt"], 10, 64); err == nil && seconds > updated.Unix() {
		updated = time.Unix(seconds, 0)
	}
	return revision{
		key: secret.Namespace + "/" + labels["name"],
		Release: snapshot.Release{
			Revision: number, Status: labels["status"], Digest: ReleaseDigest(labels, number), UpdatedAt: updated.UTC(),
		},
	}, true
}
