package exhausted

func inATestFile() error {
	for range 3 {
		if err := try(); err == nil {
			break
		}
	}
	return nil
}
