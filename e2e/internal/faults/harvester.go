package faults

func harvesterKinds() []Kind { return nil }
