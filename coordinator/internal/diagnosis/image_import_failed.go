package diagnosis

import (
	"cmp"
	"fmt"
	"time"

	"github.com/furrow-dev/furrow/coordinator/internal/finding"
	"github.com/furrow-dev/furrow/coordinator/internal/steps"
)

// ImageImportFailed is raised when the image's import has run out of retries, or stands still.
const ImageImportFailed finding.Code = "ImageImportFailed"

func imageImportFailed() Rule {
	return Rule{Code: ImageImportFailed, HoldOff: 5 * time.Minute, CausedBy: []finding.Code{ImageNotBootable}, Check: func(in Input) []Suspicion {
		image, seenAt := in.image()
		if !image.Found || image.Imported {
			return nil
		}
		f := finding.Finding{
			Severity: finding.Blocker, Subject: image.Name, WaitingHelps: !image.Failed,
			Summary: fmt.Sprintf("the image's import stands still at %d%%", image.Progress),
			Evidence: []finding.Evidence{
				finding.Seen(sourceHarvester, seenAt, "%s", cmp.Or(image.FailureReason, "Harvester gives no reason")),
				finding.Seen(sourceHarvester, seenAt, "it comes from %s; %d attempts have failed", cmp.Or(image.URL, "an upload"), image.Attempts),
			},
			Remedy: "Check that Harvester's hosts can download it. Then delete the image and import it again, with retry set to 10.",
		}
		if image.Failed {
			f.Summary = "Harvester has given up importing the image: " + image.FailureReason
		}
		// The step's text holds the percentage, so its progress is the import's.
		return []Suspicion{{Finding: f, Certain: image.Failed, Since: in.Progress[steps.Preflight.Name()]}}
	}}
}
