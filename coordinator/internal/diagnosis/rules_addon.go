package diagnosis

func addonRules() []Rule {
	return nil
}
