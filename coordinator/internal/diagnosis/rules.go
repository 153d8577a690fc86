package diagnosis

import "slices"

// Rules lists every rule, roughly in the order in which a run can meet them.
func Rules() []Rule {
	return slices.Concat(harvesterRules(), nodeRules(), addressRules(), addonRules(), coordinatorRules())
}

func coordinatorRules() []Rule {
	return []Rule{
		anotherWriter(),
		stateNotSaved(),
		changeRefused(),
		pivotNotProven(),
		coordinatorMissing(),
		removalNotApproved(),
		removalBlocked(),
		rollStopped(),
		healingWithheld(),
		backupFailed(),
		backupOverdue(),
		gateUnchecked(),
		actionRefused(),
		stepStalled(),
	}
}
