package diagnosis

func harvesterRules() []Rule {
	return nil
}
