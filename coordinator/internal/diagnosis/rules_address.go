package diagnosis

func addressRules() []Rule {
	return nil
}
