package diagnosis

func nodeRules() []Rule {
	return nil
}
