package harvester

import (
	"cmp"
	"fmt"
	"net/url"
	"path"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const labelImageType = "harvesterhci.io/image-type"

// imageObject is the part of a VirtualMachineImage that Furrow reads.
type imageObject struct {
	metav1.ObjectMeta `json:"metadata"`
	Spec              struct {
		DisplayName string `json:"displayName"`
		URL         string `json:"url"`
	} `json:"spec"`
	Status struct {
		Progress         int        `json:"progress"`
		VirtualSize      int64      `json:"virtualSize"`
		StorageClassName string     `json:"storageClassName"`
		Failed           int        `json:"failed"`
		Conditions       conditions `json:"conditions"`
	} `json:"status"`
}

// condition is the form that Harvester's and Longhorn's conditions share.
type condition struct {
	Type    string `json:"type"`
	Status  string `json:"status"`
	Reason  string `json:"reason"`
	Message string `json:"message"`
}

type conditions []condition

func (all conditions) get(name string) condition {
	for _, c := range all {
		if c.Type == name {
			return c
		}
	}
	return condition{}
}

func (c condition) isTrue() bool  { return c.Status == string(metav1.ConditionTrue) }
func (c condition) isFalse() bool { return c.Status == string(metav1.ConditionFalse) }

// describeImage finds an image by object name, then by display name, which is all that
// Harvester's UI shows.
func (t Target) describeImage(source ImageSource, images []imageObject) Image {
	if source.URL != "" {
		return t.describeDownload(source, images)
	}
	namespace, name := t.locate(source.Reference)
	i := slices.IndexFunc(images, func(o imageObject) bool { return o.Namespace == namespace && o.Name == name })
	if i < 0 {
		i = slices.IndexFunc(images, func(o imageObject) bool { return o.Namespace == namespace && o.Spec.DisplayName == name })
	}
	if i >= 0 {
		return images[i].describe()
	}
	candidates := make([]candidate, len(images))
	for i, o := range images {
		candidates[i] = candidate{label: o.Namespace + "/" + o.Name, names: []string{o.Name, o.Spec.DisplayName}}
		if o.Spec.DisplayName != o.Name {
			candidates[i].label += " (" + o.Spec.DisplayName + ")"
		}
	}
	return Image{Known: true, Nearest: nearest(name, candidates)}
}

func (o *imageObject) describe() Image {
	image := Image{
		Known: true, Found: true, Name: o.Namespace + "/" + o.Name, DisplayName: o.Spec.DisplayName,
		Imported: o.Status.Conditions.get("Imported").isTrue(), Progress: o.Status.Progress,
		Attempts: o.Status.Failed, CreatedAt: o.CreationTimestamp.Time,
		StorageClass: o.Status.StorageClassName, VirtualSizeBytes: o.Status.VirtualSize,
	}
	// A signed URL is a credential.
	if source, err := url.Parse(o.Spec.URL); err == nil {
		image.URL = (&url.URL{Scheme: source.Scheme, Host: source.Host, Path: source.Path}).String()
	}
	if !image.Imported {
		image.Failed, image.FailureReason = o.importFailure()
		if o.Spec.URL != "" {
			image.FailureReason = strings.ReplaceAll(image.FailureReason, o.Spec.URL, image.URL)
		}
	}
	image.judgeFormat(o.Labels[labelImageType])
	return image
}

func (o *imageObject) importFailure() (final bool, reason string) {
	limit, imported := o.Status.Conditions.get("RetryLimitExceeded"), o.Status.Conditions.get("Imported")
	final = limit.isTrue() || (imported.isFalse() && imported.Reason == "UploadFailed")
	for _, c := range []condition{imported, o.Status.Conditions.get("Initialized")} {
		if c.isFalse() {
			reason = cmp.Or(reason, c.Message, c.Reason)
		}
	}
	return final, cmp.Or(reason, limit.Message, limit.Reason)
}

// judgeFormat goes by the label, then the URL, then the display name. Harvester records no format.
func (i *Image) judgeFormat(label string) {
	if label == "iso" {
		i.ISO, i.Evidence = true, "it has the label "+labelImageType+"=iso"
		return
	}
	for _, clue := range []struct{ what, text string }{{"URL", i.URL}, {"display name", i.DisplayName}} {
		suffix := strings.ToLower(path.Ext(clue.text))
		switch suffix {
		case ".qcow2", ".qcow", ".raw", ".img":
			return
		case ".iso":
			i.ISO = true
		case ".xz", ".gz", ".zst", ".bz2", ".zip":
			i.Compressed = true
		default:
			continue
		}
		i.Evidence = fmt.Sprintf("its %s, %s, ends in %s", clue.what, clue.text, suffix)
		return
	}
}

// Platform is the one that the image's URL names, or empty.
func (i Image) Platform() Platform {
	for _, platform := range []Platform{Metal, NoCloud} {
		if strings.HasPrefix(path.Base(i.URL), string(platform)+"-amd64.") {
			return platform
		}
	}
	return ""
}
