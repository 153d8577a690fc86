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
		if attempt := (steps.Action{Verb: steps.ImportImage}).In(in.Situation); image.Importable && !image.Found && attempt.Failures > 0 {
			return []Suspicion{{Certain: attempt.Permanent, Since: attempt.FailingSince, Finding: finding.Finding{
				Severity: finding.Blocker, Subject: image.Name, Summary: "Harvester does not accept the image's import",
				Evidence: []finding.Evidence{finding.Seen(sourceHarvester, attempt.EndedAt, "%s", attempt.Error)},
				Remedy:   "Fix what the refusal names, and run `furrow up` again. Or import " + image.URL + " yourself.",
			}}}
		}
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
		if image.Importable {
			f.Remedy = "Check that Harvester's hosts can download it, and that the Image Factory has that talos.version and talos.schematic. " +
				"Then delete the image in Harvester, and run `furrow up` again. Without internet, upload it and set providerConfig.harvester.imageName."
		}
		if image.Failed {
			f.Summary = "Harvester has given up importing the image: " + image.FailureReason
		}
		// The step's text holds the percentage, so its progress is the import's.
		return []Suspicion{{Finding: f, Certain: image.Failed, Since: in.importProgress()}}
	}}
}

// importProgress is when a step that waits for the import last moved.
func (in Input) importProgress() (last time.Time) {
	for _, step := range in.Steps {
		if step.Active() && (step.Kind == steps.Preflight || step.Kind == steps.VM) {
			last = lastOf(last, in.Progress[step.Name])
		}
	}
	return last
}
