package retryvet

import (
	"fmt"
	"slices"
	"strings"
)

var categories = []string{
	"exhausted", "cause", "sleep", "lastwait", "spin",
	"rollback", "outside", "reader", "context", "race", "lifetime", "unit", "key", "shared",
	"foreign", "compare",
}

// disabled is set before any package is analysed.
var disabled categoryList

func init() {
	Analyzer.Flags.Var(&disabled, "disable", "a comma-separated list of `categories` to turn off")
}

type categoryList []string

func (l *categoryList) String() string { return strings.Join(*l, ",") }

func (l *categoryList) Set(text string) error {
	names := strings.Fields(strings.ReplaceAll(strings.ToLower(text), ",", " "))
	for _, name := range names {
		if !slices.Contains(categories, name) {
			return fmt.Errorf("no category is named %q; there are %s", name, strings.Join(categories, ", "))
		}
	}
	*l = names
	return nil
}
