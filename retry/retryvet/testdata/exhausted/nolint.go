package exhausted

func silencedOnItsLine() error {
	for i := 0; i < 3 && try() != nil; i++ {
	}
	return nil //nolint:errcheck, retryvet // the caller does not care
}

func silencedAbove() error {
	for i := 0; i < 3 && try() != nil; i++ {
	}
	//nolint:retryvet
	return nil
}

// silencedAsAWhole does its best.
//
//nolint:all
func silencedAsAWhole() error {
	for i := 0; i < 3 && try() != nil; i++ {
	}
	return nil
}

func silencedForAnother() error {
	for i := 0; i < 3 && try() != nil; i++ {
	}
	return nil //nolint:errcheck // want "every attempt has failed"
}

func silencedOnTheLineBefore() error {
	for i := 0; i < 3 && try() != nil; i++ {
	} //nolint:retryvet
	return nil // want "every attempt has failed"
}

func silencedOnItsLoop() error {
	for i := 0; i < 3 && try() != nil; i++ { //nolint:retryvet
	}
	return nil
}
