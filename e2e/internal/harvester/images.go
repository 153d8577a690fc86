package harvester

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/furrow-dev/furrow/e2e/internal/faults"
)

const backingImageParameter = "backingImage"

// download is one attempt to import an image.
type download struct {
	file  imageFile
	began time.Time
}

func backingImageOf(img *image) string { return "vmi-" + string(img.UID) }

func (c *controller) syncImage(ctx context.Context, w *world, img *image) error {
	if img.Status.is("Imported") || img.Status.is("RetryLimitExceeded") {
		return nil
	}
	status := img.Status
	status.Conditions = slices.Clone(status.Conditions)
	if status.StorageClassName == "" {
		status.StorageClassName = "lh-" + string(img.UID)
	}
	if find(w.classes, "", status.StorageClassName) == nil {
		class := &storagev1.StorageClass{ObjectMeta: named("", status.StorageClassName), Provisioner: longhornProvisioner, AllowVolumeExpansion: new(true)}
		class.Parameters = map[string]string{backingImageParameter: backingImageOf(img)}
		maps.Copy(class.Parameters, img.Spec.StorageClassParameters)
		if err := c.api.classes.create(ctx, class); err != nil {
			return err
		}
	}
	c.advanceImport(ctx, img, &status)
	if equality.Semantic.DeepEqual(status, img.Status) {
		return nil
	}
	return c.api.images.patch(ctx, img, "", fields{"status": status, "metadata": fields{"resourceVersion": img.ResourceVersion}})
}

func (c *controller) advanceImport(ctx context.Context, img *image, status *imageStatus) {
	// The guide's image was imported before the lab began, so its story takes no time.
	past := img.Namespace == guideNamespace && img.Name == guideImage
	if status.Failed > 0 && !past && !c.waited(fmt.Sprint("retry/", img.UID, status.Failed), c.delays.retry()) {
		return
	}
	attempt := c.imports[img.UID]
	if attempt == nil || !status.is("Initialized") {
		attempt = &download{began: time.Now()}
		var err error
		if img.Spec.SourceType == "download" {
			attempt.file, err = c.inspect(ctx, img.Spec.URL)
		}
		if err != nil {
			c.failImport(img, status, "Initialized", err)
			return
		}
		c.imports[img.UID] = attempt
		status.AppliedURL, status.Size = img.Spec.URL, attempt.file.size
		status.set("Initialized", "True", "Initialized", "")
		status.set("Imported", "Unknown", "Importing", "")
		if !img.Status.is("Initialized") {
			return // a retry goes straight on, having nothing new to show
		}
	}
	takes := c.delays.download(img.Spec.URL)
	switch elapsed := time.Since(attempt.began); {
	case img.Spec.SourceType != "download": // nothing is ever uploaded
	case c.faults.Has(faults.ImageImportFailing, ""):
		c.failImport(img, status, "Imported", errors.New("failed to process sync file: unexpected EOF"))
	case c.faults.Has(faults.ImageImportStalled, ""):
		status.Progress = 37
	case attempt.file.size%512 != 0 && slices.Contains(c.faults.Targets(faults.ImageCompressed), rejected):
		c.failImport(img, status, "Imported", fmt.Errorf("the file size %d should be a multiple of 512 bytes since Longhorn uses directIO by default", attempt.file.size))
	case elapsed < takes && !past:
		status.Progress = min(99, int(10*elapsed/takes)*11)
		c.waited(fmt.Sprint("progress/", img.UID, status.Failed, elapsed/time.Second), time.Second)
	default:
		status.Progress, status.VirtualSize = 100, attempt.file.virtualSize
		status.set("Imported", "True", "Imported", "")
		status.set("RetryLimitExceeded", "False", "", "")
		c.config.Log.Condition("image-imported", img.Name, img.Spec.URL)
	}
}

// failImport counts a failure. Only the last one turns the condition that failed to False.
func (c *controller) failImport(img *image, status *imageStatus, condition string, cause error) {
	delete(c.imports, img.UID)
	status.Failed++
	status.LastFailedTime = time.Now().UTC().Format(time.RFC3339)
	if status.Failed <= img.Spec.Retry {
		status.set("RetryLimitExceeded", "False", "", cause.Error())
		return
	}
	status.set("RetryLimitExceeded", "True", "", cause.Error())
	status.set(condition, "False", "ImportFailed", cause.Error())
	c.config.Log.Condition("image-import-failed", img.Name, img.Spec.URL)
}

// reimportGuideImage starts the guide's image over, from the file that the faults call for.
func (c *controller) reimportGuideImage(ctx context.Context, api *client, set faults.Set) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.faults = set
	address, imageType := guideImageURL(set), "raw_qcow2"
	if strings.HasSuffix(address, ".iso") {
		imageType = "iso"
	}
	return api.images.patch(ctx, &image{ObjectMeta: named(guideNamespace, guideImage)}, "", fields{
		"metadata": fields{"labels": fields{"harvesterhci.io/image-type": imageType}},
		"spec":     fields{"url": address},
		"status":   nil,
	})
}

// syncClass removes the class of an image that is gone.
func (c *controller) syncClass(ctx context.Context, w *world, class *storagev1.StorageClass) error {
	if strings.HasPrefix(class.Name, "lh-") && class.Parameters[backingImageParameter] != "" && w.imageOf(class) == nil {
		return c.api.classes.delete(ctx, class)
	}
	return nil
}

// imageOf returns the image whose content a class gives its volumes, or nil.
func (w *world) imageOf(class *storagev1.StorageClass) *image {
	for _, img := range w.images {
		if backingImageOf(img) == class.Parameters[backingImageParameter] {
			return img
		}
	}
	return nil
}
