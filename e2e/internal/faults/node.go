package faults

func nodeKinds() []Kind { return nil }
